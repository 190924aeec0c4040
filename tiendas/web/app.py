"""Puts the console together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from tiendas.serving.asgi import App, BodyLimit, Message, Receive, Scope, Send
from tiendas.web import chain_api, counter_api, jobs_api, login, pages
from tiendas.web.context import Console
from tiendas.web.failures import RESPONSES, explain_failures
from tiendas.web.slack import Slack

MAX_BODY_BYTES = 2**20

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def make_app(console: Console) -> App:
    app = FastAPI(
        title="tiendas till API",
        version=version("tiendas"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.console = console
    explain_failures(app)
    for router in (counter_api.router, chain_api.router, jobs_api.router):
        app.include_router(router, prefix="/api", responses=RESPONSES)
    for router in (chain_api.metrics_router, login.router, pages.router, Slack(console).router):
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("tiendas.web", "static")]))
    return _with_headers(BodyLimit(app, MAX_BODY_BYTES))


def _with_headers(app: App) -> App:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        await app(scope, receive, send_guarded)

    return guarded
