"""What the API's routes have in common: the caller, the store in the path, and queueing."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Annotated, NamedTuple

from litestar import Request, get, post
from litestar.di import NamedDependency
from litestar.exceptions import HTTPException
from litestar.openapi.spec import Example
from litestar.params import PathParameter, SkipValidation
from litestar.types import ASGIApp, Receive, Scope, Send

from tiendas.model import limits
from tiendas.operator.chain import Chain
from tiendas.serving.bodies import JsonRequest
from tiendas.serving.failures import documented
from tiendas.web.console import AnyRequest, Caller, Console, TheConsole, console_of
from tiendas.web.csrf import CSRF_HEADER, check_csrf
from tiendas.web.stores import Stores

_FAILURES = documented(
    {
        400: "The body could not be read.",
        401: "No token or session, or a wrong one.",
        403: "The user lacks the grant.",
        404: "No such store.",
        409: "The store refused. Nothing was changed.",
        413: "The body is too large.",
        422: "Bad input. Nothing was changed.",
        503: "The store is down. Nothing was sent.",
        504: "The store did not answer, and may have acted. Repeat with the same ref.",
    }
)

api_get = partial(get, responses=_FAILURES)
api_post = partial(post, responses=_FAILURES, status_code=200)


def _identify(request: AnyRequest) -> Caller:
    """A till shows a token. A page shows its session, and for a write its CSRF token too."""
    console = console_of(request)
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token:
        directory = console.access.read()
        if name := directory.owner_of_token(token.strip()):
            return Caller(name, directory.grants_of(name))
    elif caller := console.logged_in(request):
        if request.method != "GET":
            check_csrf(request, request.headers.get(CSRF_HEADER, ""), caller.csrf)
        return caller
    raise HTTPException(
        "log in, or send a valid token", status_code=401, headers={"WWW-Authenticate": "Bearer"}
    )


def callers_only(app: ASGIApp) -> ASGIApp:
    """Middleware, so that a stranger is turned away before anything is parsed or queued."""

    async def identified(scope: Scope, receive: Receive, send: Send) -> None:
        scope["user"] = _identify(Request(scope))
        await app(scope, receive, send)

    return identified


def in_turn(places: Callable[[Console], asyncio.Semaphore]) -> Callable[..., ASGIApp]:
    """Middleware for routes that may take seconds. They queue, and leave threads to the sales."""

    def middleware(app: ASGIApp) -> ASGIApp:
        async def queued(scope: Scope, receive: Receive, send: Send) -> None:
            request = JsonRequest(scope, receive)
            await request.body()  # first, so that a slow sender holds no place
            async with places(console_of(request)):
                await app(scope, receive, send)

        return queued

    return middleware


async def caller_of(request: AnyRequest) -> Caller:
    caller: Caller = request.user
    return caller


TheCaller = NamedDependency[SkipValidation[Caller]]


class AtStore(NamedTuple):
    """A caller at the store that the path names."""

    caller: Caller
    store: int
    stores: Stores

    def reach(self, *any_of: str) -> AbstractContextManager[Chain]:
        self.caller.require(any_of, store=self.store)
        return self.stores.reach(self.store)


async def at_store(
    caller: TheCaller,
    console: TheConsole,
    store: Annotated[int, PathParameter(ge=0, le=limits.MAX_STORE_ID, examples=[Example(value=0)])],
) -> AtStore:
    return AtStore(caller, store, console.stores)


TheStore = NamedDependency[SkipValidation[AtStore]]
