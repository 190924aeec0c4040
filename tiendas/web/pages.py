"""The pages. Each is a shell, which its script fills from the API."""

from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader
from litestar import MediaType, Response, Router, get
from litestar.connection import ASGIConnection
from litestar.exceptions import NotFoundException
from litestar.handlers import HTTPRouteHandler
from litestar.response import Redirect
from litestar.static_files import create_static_files_router
from msgspec.json import encode

from tiendas.model.errors import Forbidden
from tiendas.settings.grants import ADMIN, COUNTER, JOB_GRANTS, STOCKROOM, VIEW, covers_somewhere
from tiendas.web.api.routing import store_view
from tiendas.web.console import AnyRequest, Caller, TheConsole


class Page(NamedTuple):
    """It is served at /NAME, from templates/NAME.html and static/NAME.js."""

    name: str
    title: str
    grants: tuple[str, ...]  # any of them opens it, at any store


PAGES = (
    Page("counter", "Counter", (COUNTER,)),
    Page("stockroom", "Stockroom", (STOCKROOM,)),
    Page("chain", "Chain", (VIEW,)),
    Page("reports", "Reports", (VIEW,)),
    Page("products", "Products", (VIEW, STOCKROOM)),
    Page("jobs", "Jobs", JOB_GRANTS),
    Page("admin", "Admin", (ADMIN,)),
)

_STATIC = Path(__file__).with_name("static")
_STATIC_NAMES = {f"/{path.relative_to(_STATIC).as_posix()}" for path in _STATIC.rglob("*")}
_templates = Environment(loader=PackageLoader("tiendas.web"), autoescape=True)
_templates.globals["holds"] = covers_somewhere


def render(
    template: str, title: str, caller: Caller | None, status: int = 200, **values: object
) -> Response[str]:
    values |= {"title": title, "caller": caller, "pages": _open_to(caller) if caller else []}
    text = _templates.get_template(f"{template}.html").render(values)
    return Response(text, status_code=status, media_type=MediaType.HTML)


def see(path: str) -> Response[str]:
    return Redirect(path, status_code=303)


@get("/")
async def home(request: AnyRequest, console: TheConsole) -> Response[str]:
    if (caller := console.logged_in(request)) is None:
        return see("/login")
    if pages := _open_to(caller):
        asked_for = [page for page in pages if f"/{page.name}" == request.query_params.get("next")]
        return see(f"/{(asked_for or pages)[0].name}")
    raise Forbidden(f"{caller.user} has no grant that opens a page: ask an administrator")


def _open_to(caller: Caller) -> list[Page]:
    return [page for page in PAGES if covers_somewhere(caller.held, *page.grants)]


def _route(page: Page) -> HTTPRouteHandler:
    @get(f"/{page.name}")
    async def show(request: AnyRequest, console: TheConsole) -> Response[str]:
        if (caller := console.logged_in(request)) is None:
            return see(f"/login?next=/{page.name}")
        caller.require_somewhere(page.grants)
        stores = [store_view(each, caller) for each in console.stores.vitals.values()]
        return render(page.name, page.title, caller, page=page, stores=encode(stores).decode())

    return show


async def _only_our_files(connection: ASGIConnection[Any, Any, Any, Any], _: object) -> None:
    """Litestar answers 500 to a name that the file system refuses, such as one that is too long."""
    if connection.scope["path"].removeprefix("/static") not in _STATIC_NAMES:
        raise NotFoundException


_static = create_static_files_router("/static", [_STATIC], guards=[_only_our_files])
router = Router("/", include_in_schema=False, route_handlers=[home, *map(_route, PAGES), _static])
