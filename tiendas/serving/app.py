"""Builds a Litestar app with the defaults that every web process of ours has."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from litestar import Litestar, MediaType, Request, Response, Router, get
from litestar.exceptions import NotFoundException
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import (
    Components,
    OpenAPIMediaType,
    OpenAPIResponse,
    Operation,
    PathItem,
    RequestBody,
    SecurityScheme,
)
from litestar.types import ControllerRouterHandler

from tiendas.serving.bodies import MAX_BODY_BYTES, JsonRequest
from tiendas.serving.manual import POLICY, manual
from tiendas.serving.openapi import Json, ShapeSchemas, document, reference


def build_app(
    handlers: Sequence[ControllerRouterHandler],
    *,
    title: str,
    about: str,
    explain: Callable[[Request[Any, Any, Any], Exception], Response[Any]],
    docs_under: str = "",
    request_class: type[JsonRequest] = JsonRequest,
    webhooks: Mapping[str, tuple[type, str]] | None = None,
    **options: Any,
) -> Litestar:
    """`explain` answers every failure. Each webhook has its body's shape and a summary.

    The app describes itself at /openapi.json and /docs. `options` go to Litestar.
    """
    webhooks = webhooks or {}
    openapi = OpenAPIConfig(
        title=title,
        version=version("tiendas"),
        description=about,
        security=[{"token": []}],
        components=Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")}),
        webhooks={name: _webhook(*each) for name, each in webhooks.items()} or None,
        operation_id_creator=lambda handler, *_: handler.handler_name,
        # Litestar always adds routes of its own, whose document would lack the shapes.
        openapi_router=Router(
            "/schema", route_handlers=[], guards=[_hide], include_in_schema=False
        ),
        render_plugins=[JsonRenderPlugin()],
    )

    @cache
    def described() -> Json:
        return document(app)

    @get(f"{docs_under}/openapi.json", include_in_schema=False)
    async def for_tools() -> Json:
        return described()

    @get(f"{docs_under}/docs", include_in_schema=False)
    async def for_people() -> Response[str]:
        headers = {"content-security-policy": POLICY}
        return Response(manual(described()), media_type=MediaType.HTML, headers=headers)

    app = Litestar(
        [*handlers, for_tools, for_people],
        request_class=request_class,
        request_max_body_size=MAX_BODY_BYTES,
        exception_handlers={Exception: explain},
        openapi_config=openapi,
        plugins=[ShapeSchemas([shape for shape, _ in webhooks.values()])],
        logging_config=None,  # `start_log` has set logging up
        debug=False,  # these two would otherwise follow the environment
        pdb_on_exception=False,
        **options,
    )
    return app


async def _hide(*_: object) -> None:
    raise NotFoundException


def _webhook(shape: type, summary: str) -> PathItem:
    body = RequestBody({"application/json": OpenAPIMediaType(reference(shape))}, required=True)
    delivered = OpenAPIResponse("Delivered.")
    return PathItem(
        post=Operation(
            summary=summary, request_body=body, responses={"2XX": delivered}, security=[]
        )
    )
