"""What a route may ask for: the console's state, and who is calling."""

import asyncio
import hashlib
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Request
from fastapi.datastructures import Headers
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tiendas.operator.chain import Chain
from tiendas.settings.config import Config
from tiendas.settings.grants import covers
from tiendas.settings.users_file import UsersFile
from tiendas.web.models import StoreInPath
from tiendas.web.sessions import Guesses, Sessions
from tiendas.web.stores import Stores

CSRF_HEADER = "X-CSRF-Token"
LONG_READS_AT_ONCE = 4
JOB_REQUESTS_AT_ONCE = 8


class Caller(NamedTuple):
    name: str
    grants: set[str]
    csrf: str = ""  # of the session, if the caller is a browser

    def may(self, grant: str, store: int | None = None) -> bool:
        return covers(self.grants, grant, store)

    def require(self, *any_of: str, store: int | None = None) -> None:
        if not any(self.may(grant, store) for grant in any_of):
            where = "" if store is None else f" at store {store}"
            raise HTTPException(403, f"{self.name} lacks the grant {' or '.join(any_of)}{where}")


class Console:
    """Sessions and guesses are touched on the event loop only, so they need no lock."""

    def __init__(self, config: Config) -> None:
        self.access = UsersFile(config.folder)
        self.sessions = Sessions()
        self.guesses = Guesses()
        self.logins_waiting = 0
        self.long_reads = asyncio.Semaphore(LONG_READS_AT_ONCE)
        self.job_requests = asyncio.Semaphore(JOB_REQUESTS_AT_ONCE)
        self.stores = Stores(config)
        # Browsers share cookies between ports, so each chain's console has names of its own.
        chain = hashlib.blake2s(bytes(config.folder), digest_size=4).hexdigest()
        self.session_cookie = f"tiendas-{chain}"
        self.login_cookie = f"tiendas-{chain}-login"

    def logged_in(self, request: Request) -> Caller | None:
        directory, secret = self.access.read(), request.cookies.get(self.session_cookie, "")
        if session := self.sessions.find(secret, directory, time.time()):
            return Caller(session.user, directory.grants_of(session.user), session.csrf)
        return None


def check_csrf(request: Request, shown: str, expected: str) -> None:
    matches = secrets.compare_digest(shown.encode(errors="replace"), expected.encode())
    if not (_is_from_here(request.headers) and expected and matches):
        raise HTTPException(403, "this did not come from the console's page: reload, and try again")


def _is_from_here(headers: Headers) -> bool:
    """Another port of this host can plant the login's cookie, so a token alone is not enough."""
    if site := headers.get("Sec-Fetch-Site"):  # browsers send it only over TLS or to loopback
        return site in ("same-origin", "none")
    origin = headers.get("Origin")
    return origin is None or origin.partition("://")[2] == headers.get("Host")


async def console_of(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


TheConsole = Annotated[Console, Depends(console_of)]
_bearer = HTTPBearer(auto_error=False, description="Made by `tiendas user token NAME`.")


async def identify(
    request: Request,
    console: TheConsole,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Caller:
    """A till shows a token. A page shows its session, and for a write its CSRF token too."""
    if bearer:
        directory = console.access.read()
        if name := directory.owner_of_token(bearer.credentials):
            return Caller(name, directory.grants_of(name))
    elif caller := console.logged_in(request):
        if request.method != "GET":
            check_csrf(request, request.headers.get(CSRF_HEADER, ""), caller.csrf)
        return caller
    raise HTTPException(401, "log in, or send a valid token", {"WWW-Authenticate": "Bearer"})


TheCaller = Annotated[Caller, Depends(identify)]


async def _take_turn(_: TheCaller, console: TheConsole) -> AsyncIterator[None]:
    async with console.long_reads:
        yield


# For a route that may take seconds. It queues on the loop, and leaves the threads to the sales.
LONG_READ = Depends(_take_turn)


class AtStore(NamedTuple):
    """A caller at the store that the path names."""

    caller: Caller
    store: int
    stores: Stores

    def reach(self, *any_of: str) -> AbstractContextManager[Chain]:
        self.caller.require(*any_of, store=self.store)
        return self.stores.reach(self.store)


async def _at_store(caller: TheCaller, console: TheConsole, store: StoreInPath) -> AtStore:
    return AtStore(caller, store, console.stores)


TheStore = Annotated[AtStore, Depends(_at_store)]
