"""Logging in and out."""

import asyncio
import logging
import math
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from litestar import Response, Router, get, post

from tiendas.model.errors import Forbidden
from tiendas.serving.log import log
from tiendas.settings.credentials import password_matches
from tiendas.settings.users import MAX_NAME_CHARS, User, folded
from tiendas.web.console import AnyRequest, Console, TheConsole
from tiendas.web.csrf import is_own_form
from tiendas.web.pages import render, see

MAX_LOGINS_WAITING = 32
BUSY_S = 5

# A flood of guesses takes one core and one hash's memory, and no thread that a sale needs.
_hasher = ThreadPoolExecutor(1, "Passwords")


@get("/login")
async def login_form(request: AnyRequest, console: TheConsole) -> Response[str]:
    return see(_asked_for(request)) if console.logged_in(request) else _form(request, console)


@post("/login")
async def log_in(request: AnyRequest, console: TheConsole) -> Response[str]:
    user, password, csrf = await _fields(request, "user", "password", "csrf")
    name = folded(user)[: MAX_NAME_CHARS + 1]
    if not is_own_form(request, csrf, request.cookies.get(console.login_cookie, "")):
        return _form(request, console, 403, name, "That form was out of date. Log in again.")
    address = request.client.host if request.client else ""
    if console.logins_waiting >= MAX_LOGINS_WAITING:
        return _come_back(request, console, name, BUSY_S)
    if wait_s := console.guesses.admit(name, address, time.monotonic()):
        return _come_back(request, console, name, wait_s)
    users = console.access.read().users
    stored = users.get(name, User()).password
    console.logins_waiting += 1
    try:
        matches = await asyncio.wrap_future(_hasher.submit(password_matches, password, stored))
    finally:
        console.logins_waiting -= 1
    if not matches:
        known = name if name in users else None  # what was typed instead may be a password
        text = f"failed login as {known or 'an unknown user'} from {address}"
        log("login_failed", text, level=logging.WARNING, user=known, address=address)
        return _form(request, console, 401, name, "Wrong user or password.")
    console.guesses.forgive(name, address)
    log("login", f"{name} logged in from {address}", user=name, address=address)
    console.sessions.end(request.cookies.get(console.session_cookie, ""))
    secret = console.sessions.begin(name, stored, time.time())
    return _with_cookie(see(_asked_for(request)), request, console.session_cookie, secret)


@post("/logout")
async def log_out(request: AnyRequest, console: TheConsole) -> Response[str]:
    (csrf,) = await _fields(request, "csrf")
    response = see("/login")
    if caller := console.logged_in(request):
        if not is_own_form(request, csrf, caller.csrf):
            raise Forbidden("that page was out of date: press Log out again")
        console.sessions.end(request.cookies[console.session_cookie])
        response.delete_cookie(console.session_cookie)
        log("logout", f"{caller.user} logged out", user=caller.user)
    return response


def _asked_for(request: AnyRequest) -> str:
    """The home page opens it, if it is one of this user's pages."""
    wanted = request.query_params.get("next", "")
    return f"/?{urlencode({'next': wanted})}" if wanted else "/"


async def _fields(request: AnyRequest, *names: str) -> list[str]:
    form = await request.form()
    return [str(form.get(name, "")) for name in names]


def _come_back(request: AnyRequest, console: Console, user: str, wait_s: float) -> Response[str]:
    error = f"Too many tries. Wait {math.ceil(wait_s / 60)} min, and try again."
    response = _form(request, console, 429, user, error)
    response.headers["Retry-After"] = str(math.ceil(wait_s))
    return response


def _form(
    request: AnyRequest, console: Console, status: int = 200, user: str = "", error: str = ""
) -> Response[str]:
    csrf = request.cookies.get(console.login_cookie, "")
    if not (csrf.isascii() and csrf.isalnum()):
        csrf = secrets.token_hex(32)
    page = render("login", "Log in", None, status, csrf=csrf, user=user, error=error)
    return _with_cookie(page, request, console.login_cookie, csrf)


def _with_cookie(
    response: Response[str], request: AnyRequest, name: str, value: str
) -> Response[str]:
    secure = request.url.scheme == "https"
    response.set_cookie(name, value, httponly=True, samesite="lax", secure=secure)
    return response


router = Router("/", include_in_schema=False, route_handlers=[login_form, log_in, log_out])
