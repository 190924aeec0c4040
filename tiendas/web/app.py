"""Puts the console together."""

from concurrent.futures import ThreadPoolExecutor

from litestar import Router
from litestar.concurrency import set_asyncio_executor
from litestar.datastructures import MutableScopeHeaders, State
from litestar.enums import ScopeType
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from tiendas.serving.app import build_app
from tiendas.web import login, pages
from tiendas.web.api import chain, counter, invitations, jobs, people, products, reports, stockroom
from tiendas.web.api.routing import caller_of, callers_only
from tiendas.web.console import Console
from tiendas.web.failures import explain
from tiendas.web.slack.endpoint import SlackEndpoint, slash_command

THREADS = 40  # for the routes that wait for a store; well above all that `in_turn` lets in

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}

# Litestar has one executor for the process. The loop's own has only four more threads than cores.
set_asyncio_executor(ThreadPoolExecutor(THREADS, "Routes"))


def make_app(console: Console) -> ASGIApp:
    async def the_console() -> Console:
        return console

    parts = counter, stockroom, products, chain, reports, jobs, people, invitations
    api = Router("/api", route_handlers=[each.router for each in parts])
    for_callers = Router(
        "/",
        route_handlers=[api, chain.scrape],
        middleware=[callers_only],
        dependencies={"caller": caller_of},
    )
    app = build_app(
        [for_callers, login.router, pages.router, slash_command],
        title="tiendas till API",
        about="Send a token, made by `tiendas user token NAME`, as a bearer token.",
        explain=explain,
        docs_under="/api",
        state=State({"console": console, "slack": SlackEndpoint(console)}),
        dependencies={"console": the_console},
        before_send=[_add_headers],
    )
    return _head_as_get(app)


def _head_as_get(app: ASGIApp) -> ASGIApp:
    """Uptime checks send HEAD, which Litestar would refuse. The server leaves the body out."""

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == ScopeType.HTTP and scope["method"] == "HEAD":
            scope = {**scope, "method": "GET"}
        await app(scope, receive, send)

    return routed


async def _add_headers(message: Message, _: Scope) -> None:
    """To every answer, failures too. The API's manual comes with a policy of its own."""
    if message["type"] == "http.response.start":
        headers = MutableScopeHeaders.from_message(message)
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)
