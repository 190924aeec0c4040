"""The ASGI app: checks the token, reads a request into its shapes, and writes the answer."""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from hmac import compare_digest
from time import perf_counter
from typing import Any
from urllib.parse import parse_qs, unquote_to_bytes

import msgspec
from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from ecommerce.api.endpoints import ENDPOINTS, ORDER, Endpoint
from ecommerce.api.manual import POLICY, manual
from ecommerce.api.metrics import TEXT_FORMAT, Metrics
from ecommerce.api.openapi import document
from ecommerce.api.shapes import Input, Problem
from ecommerce.api.shop import Overloaded, Rejected, Shop
from ecommerce.api.webhooks import Webhook, deliver
from ecommerce.client.asynchronous import AsyncClient
from ecommerce.model import OTHER_LINES, UnknownOrder
from tiendas.model.errors import BadInput, TiendasError
from tiendas.serving.asgi import App, Receive, Scope, Send, read_body, send_json
from tiendas.serving.log import log

PUBLIC = frozenset({"/docs", "/openapi.json"})  # they describe the API and hold no data
MAX_ERROR_CHARS = 500
OUTAGE_LOG_GAP_S = 5.0

_encode = msgspec.json.Encoder().encode


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # with line breaks, so that such an id is explained and not just unrouted


register_url_convertor("text", _AnyText())


def make_app(client: AsyncClient, token: str, webhooks: Sequence[Webhook] = ()) -> App:
    metrics, described = Metrics(), document()
    shop = Shop(client, metrics)
    routes = [
        # An id may hold slashes. The method tells `/orders/a/cancel` from the id `a/cancel`.
        Route(e.path.replace(ORDER, "{id:text}"), _Route(e, shop, metrics), methods=[e.method])
        for e in ENDPOINTS
    ]
    page = HTMLResponse(manual(described), headers={"content-security-policy": POLICY})
    routes += [Route("/docs", page, methods=["GET"])]
    routes += [Route("/openapi.json", JSONResponse(described), methods=["GET"])]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        couriers = [asyncio.create_task(deliver(client, each, metrics)) for each in webhooks]
        yield
        for courier in couriers:
            courier.cancel()
        await asyncio.gather(*couriers, return_exceptions=True)

    def no_route(request: Request, error: Any) -> Response:
        here = [route for route in routes if route.path_regex.match(request.scope["path"])]
        allowed = ", ".join(sorted({method for route in here for method in route.methods or ()}))
        problem = {"error": f"{error.detail}: /docs lists the routes"}
        return JSONResponse(problem, error.status_code, {"allow": allowed} if allowed else None)

    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: no_route})
    app.router.redirect_slashes = False
    return _guarded(app, token.encode(), metrics)


def _guarded(app: App, token: bytes, metrics: Metrics) -> App:
    refusal = _encode(Problem("send the API's token, as in `Authorization: Bearer TOKEN`"))

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in PUBLIC:
            scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if not (compare_digest(given.strip(), token) and scheme.lower() == b"bearer"):
                metrics.requests["any", 401].add(0)
                await send_json(send, 401, refusal, (b"www-authenticate", b"Bearer"))
                return
        await app(scope, receive, send)

    return guard


class _Route:
    """Plain ASGI: a framework's request and response objects would cost as much as an order."""

    def __init__(self, endpoint: Endpoint, shop: Shop, metrics: Metrics) -> None:
        self._endpoint = endpoint
        self._shop = shop
        self._metrics = metrics
        self._name = f"{endpoint.method} {endpoint.path}"
        # Not strict, so that 2.0 is 2, as it is in a file.
        self._decode = msgspec.json.Decoder(endpoint.body or Input, strict=False).decode
        self._quiet_until = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, endpoint = perf_counter(), self._endpoint
        body = await read_body(scope, receive, send, endpoint.max_bytes) if endpoint.body else b""
        if body is None:
            code = 413
        else:
            try:
                answer = await endpoint.handler(self._shop, *self._arguments(scope, body))
            except TiendasError as error:
                code = await self._refuse(error, send)
            else:
                code = 200
                if isinstance(answer, bytes):
                    await Response(answer, media_type=TEXT_FORMAT)(scope, receive, send)
                else:
                    await send_json(send, code, _encode(answer))
        self._metrics.requests[self._name, code].add(perf_counter() - began)

    def _arguments(self, scope: Scope, body: bytes) -> list[object]:
        arguments: list[object] = list(scope["path_params"].values())
        try:
            if b"%" in (path := scope["raw_path"]):
                unquote_to_bytes(path).decode()  # or else two ids could be read as the same one
            if self._endpoint.query:
                arguments.append(_read_query(scope["query_string"], self._endpoint.query))
            elif scope["query_string"]:
                raise BadInput("this route takes no query: write a ? in an order id as %3F")
            if self._endpoint.body:
                arguments.append(self._decode(body or b"{}"))
                _refuse_repeated_keys(body or b"{}")
        except UnicodeDecodeError:
            raise BadInput("the request is not UTF-8") from None
        except msgspec.DecodeError as error:
            raise BadInput(str(error)) from None
        return arguments

    async def _refuse(self, error: TiendasError, send: Send) -> int:
        problem, headers = Problem(str(error)[:MAX_ERROR_CHARS]), []
        if isinstance(error, Rejected):
            line = error.result
            problem = Problem(problem.error, line.order, line.status, line.reason, (), (), ())
            code = 409 if line.reason == OTHER_LINES else 422
        elif isinstance(error, BadInput):
            code = 422
        elif isinstance(error, UnknownOrder):
            code = 404
        else:
            code, headers = 429 if isinstance(error, Overloaded) else 503, [(b"retry-after", b"1")]
            if perf_counter() >= self._quiet_until:
                self._quiet_until = perf_counter() + OUTAGE_LOG_GAP_S
                log("refused", f"{self._name}: {error}", level=logging.ERROR, code=code)
        await send_json(send, code, _encode(problem), *headers)
        return code


def _read_query(text: bytes, shape: type[Input]) -> Input:
    given = parse_qs(text.decode(), keep_blank_values=True, errors="strict")
    fields = {
        name: values if name == "product" or len(values) > 1 else values[0]
        for name, values in given.items()
    }
    return msgspec.convert(fields, shape, strict=False)


def _refuse_repeated_keys(body: bytes) -> None:
    """The last one would win, and the order would lose a line without a word."""

    def check(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise BadInput(f"the body has {key!r} twice in one object")

    # A dropped key takes its colon along, which is far cheaper to see than the key itself.
    colons = body.count(b":") + body.lower().count(b"\\u003a")
    if _encode(msgspec.json.decode(body)).count(b":") != colons:
        json.loads(body, object_pairs_hook=check)
