"""What the API's routes have in common: the caller, the store in the path, and queueing."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from hashlib import blake2s
from tempfile import TemporaryFile
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

import msgspec
from litestar import Request, Response, get, post
from litestar.di import NamedDependency
from litestar.dto import DTOConfig, MsgspecDTO
from litestar.exceptions import HTTPException
from litestar.openapi.spec import Example
from litestar.params import PathParameter, SkipValidation
from litestar.response import Stream
from litestar.types import ASGIApp, Receive, Scope, Send
from msgspec.structs import replace

from tiendas.model import limits
from tiendas.model.errors import NoAnswer, Refused, TiendasError
from tiendas.model.records import Stamp
from tiendas.monitor.sampler import Vitals
from tiendas.operator import products
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.serving.bodies import JsonRequest
from tiendas.serving.failures import documented
from tiendas.settings.grants import KINDS
from tiendas.web.api import bodies
from tiendas.web.console import AnyRequest, Caller, Console, TheConsole, console_of
from tiendas.web.csrf import CSRF_HEADER, check_csrf
from tiendas.web.stores import NothingSent, Stores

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


LONG_READ = in_turn(lambda console: console.long_reads)


def names_at(chain: Chain, store: int, keys: Iterable[str]) -> dict[str, str]:
    return {key: it.name or it.product for key, it in products.look_up(chain, keys, store).items()}


def revision_of(record: object) -> str:
    """For a record with no number of its own. A write names it, to say what it was made from."""
    return blake2s(msgspec.json.encode(record, order="sorted"), digest_size=8).hexdigest()


def stale_edit(name: str, revision: str | None) -> Refused:
    """For a write that was made from another revision than the present one."""
    why = "has changed meanwhile: look again" if revision else "exists already"
    return Refused(f"nothing was saved, as {name} {why}")


def store_view(vitals: Vitals, caller: Caller) -> bodies.StoreView:
    store, summary = vitals.store, vitals.summary
    grants = [grant for grant in KINDS if caller.has([grant], store.id)]
    awaits_count = bool(vitals.status and vitals.status.doubts.uncounted is not None)
    return bodies.StoreView(
        store.id, store.name, summary.state, grants, summary.copied, awaits_count
    )


def attachment(name: str, pieces: Iterable[bytes]) -> Response[Any]:
    """A file that a browser saves. It is gathered first, so that a failure is not half a file."""
    with ExitStack() as stack:
        file = stack.enter_context(TemporaryFile())
        file.writelines(pieces)
        file.seek(0)
        kept_open = stack.pop_all()

    def content() -> Iterator[bytes]:
        with kept_open:
            yield from iter(partial(file.read, 2**18), b"")

    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Stream(content(), media_type="application/octet-stream", headers=headers)


def without(answer: Any, *fields: str) -> Any:
    """Sends one of the operator's structs, less the fields that only repeat the request."""
    return MsgspecDTO[Annotated[answer, DTOConfig(exclude=set(fields))]]


async def caller_of(request: AnyRequest) -> Caller:
    caller: Caller = request.user
    return caller


TheCaller = NamedDependency[SkipValidation[Caller]]


class AtStore(NamedTuple):
    """A caller at the store that the path names."""

    caller: Caller
    store: int
    stores: Stores

    @contextmanager
    def reach(self, *any_of: str) -> Iterator[Chain]:
        """A refusal that comes out of it lists products by their names."""
        self.caller.require(any_of, store=self.store)
        with self.stores.reach(self.store) as chain:
            try:
                yield chain
            except Refused as refusal:
                with suppress(TiendasError):
                    lines = refusal.facts.lines
                    names = names_at(chain, self.store, lines)
                    named = {names.get(key, key): units for key, units in lines.items()}
                    if len(named) == len(lines):
                        refusal.facts = replace(refusal.facts, lines=named)
                raise

    @contextmanager
    def writing(self, grant: str, write: bodies.StoreWrite) -> Iterator[tuple[Chain, Stamp]]:
        with self.reach(grant) as chain:
            try:
                yield chain, stamp(self.caller.user, write.reason, write.ref)
            except NoAnswer as silence:
                if silence.facts.ref:
                    raise
                raise NothingSent(silence, facts=silence.facts) from None


async def at_store(
    caller: TheCaller,
    console: TheConsole,
    store: Annotated[int, PathParameter(ge=0, le=limits.MAX_STORE_ID, examples=[Example(value=0)])],
) -> AtStore:
    return AtStore(caller, store, console.stores)


TheStore = NamedDependency[SkipValidation[AtStore]]
