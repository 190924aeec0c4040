"""What the console keeps between requests, and who is calling."""

import asyncio
import hashlib
import time
from typing import Any

from litestar import Request
from litestar.di import NamedDependency
from litestar.params import SkipValidation

from tiendas.settings.config import Config
from tiendas.settings.grants import Rights
from tiendas.settings.users_file import UsersFile
from tiendas.web.repeats import Repeats
from tiendas.web.sessions import Guesses, Sessions
from tiendas.web.stores import Stores

LONG_READS_AT_ONCE = 4
JOB_REQUESTS_AT_ONCE = 8

AnyRequest = Request[Any, Any, Any]


class Caller(Rights):
    def __init__(self, user: str, grants: set[str], csrf: str = "") -> None:
        super().__init__(user, grants)
        self.csrf = csrf  # of the session, if the caller is a browser


class Console:
    """Sessions and guesses are touched on the event loop only, so they need no lock."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.repeats = Repeats()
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

    def logged_in(self, request: AnyRequest) -> Caller | None:
        directory, secret = self.access.read(), request.cookies.get(self.session_cookie, "")
        if session := self.sessions.find(secret, directory, time.time()):
            return Caller(session.user, directory.grants_of(session.user), session.csrf)
        return None


def console_of(request: AnyRequest) -> Console:
    console: Console = request.app.state.console
    return console


TheConsole = NamedDependency[SkipValidation[Console]]
