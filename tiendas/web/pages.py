"""The pages. Each is a shell, which its script fills from the API."""

from collections.abc import Callable, Coroutine
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader

from tiendas.settings.grants import COUNTER, JOB_GRANTS, STOCKROOM, VIEW, covers_somewhere
from tiendas.web.context import Caller, TheConsole


class Page(NamedTuple):
    """It is served at /NAME, from templates/NAME.html, static/NAME.js and static/NAME.css."""

    name: str
    title: str
    grants: tuple[str, ...]  # any of them opens it, at any store


PAGES = (
    Page("counter", "Counter", (COUNTER, STOCKROOM)),
    Page("chain", "Chain", (VIEW,)),
    Page("jobs", "Jobs", JOB_GRANTS),
)

router = APIRouter(include_in_schema=False)
_templates = Environment(loader=PackageLoader("tiendas.web"), autoescape=True)
_templates.globals["holds"] = covers_somewhere


def render(
    template: str, title: str, caller: Caller | None, status: int = 200, **values: object
) -> HTMLResponse:
    values |= {"title": title, "caller": caller, "pages": _open_to(caller) if caller else []}
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)


def see(path: str) -> Response:
    return RedirectResponse(path, 303)


@router.get("/")
async def home(request: Request, console: TheConsole) -> Response:
    if (caller := console.logged_in(request)) is None:
        return see("/login")
    if pages := _open_to(caller):
        return see(f"/{pages[0].name}")
    raise HTTPException(403, f"{caller.name} has no grant that opens a page: ask an administrator")


def _open_to(caller: Caller) -> list[Page]:
    return [page for page in PAGES if covers_somewhere(caller.grants, *page.grants)]


def _route(page: Page) -> Callable[..., Coroutine[None, None, Response]]:
    async def show(request: Request, console: TheConsole) -> Response:
        if (caller := console.logged_in(request)) is None:
            return see("/login")
        if page not in _open_to(caller):
            raise HTTPException(403, f"{caller.name} lacks the grant {' or '.join(page.grants)}")
        return render(page.name, page.title, caller, page=page)

    return show


for _page in PAGES:
    router.add_api_route(f"/{_page.name}", _route(_page))
