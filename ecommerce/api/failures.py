"""The status and the body that each of the API's failures gets."""

import logging
from time import monotonic
from typing import Any

from litestar import Request, Response
from litestar.exceptions import MethodNotAllowedException, NotFoundException
from litestar.openapi import ResponseSpec

from ecommerce.api.metrics import route_name
from ecommerce.api.shapes import OrderErrorBody
from ecommerce.api.shop import OrderRejected, Overloaded
from ecommerce.model import UnknownOrder
from tiendas.model.errors import BadInput, ReasonCode, TiendasError
from tiendas.serving.failures import MAX_ERROR_CHARS, HttpFailure, common_failure, documented
from tiendas.serving.log import log

OUTAGE_LOG_GAP_S = 5.0

MEANINGS = {
    401: "The bearer token is missing or wrong.",
    404: "The channel has no order of that id.",
    409: "That id was placed before with other lines.",
    413: "The body is too large.",
    422: "The request is not valid. Nothing was changed.",
    429: "Too many orders are in flight. Nothing was sent.",
    503: "The journal, or for /health every store, is out of reach. Send the request again.",
}


def failing(*statuses: int) -> dict[int, ResponseSpec]:
    """A route's `responses`: these failures, and the two that any route can have."""
    meanings = {status: MEANINGS[status] for status in sorted({401, 422, *statuses})}
    return documented(meanings, OrderErrorBody)


class FailureAnswers:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}  # by route

    def explain(self, request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
        if isinstance(error, OrderRejected):
            line, text = error.result, str(error)[:MAX_ERROR_CHARS]
            body = OrderErrorBody(
                text, error.code, line.order, line.status, line.reason, (), (), ()
            )
            return Response(body, status_code=409 if error.code is ReasonCode.OTHER_LINES else 422)
        status, text, headers, code = self._failure(request, error)
        body = OrderErrorBody(text[:MAX_ERROR_CHARS], code)
        return Response(body, status_code=status, headers=headers)

    def _failure(self, request: Request[Any, Any, Any], error: Exception) -> HttpFailure:
        match error:
            case NotFoundException():
                return HttpFailure(404, "Not Found: /docs lists the routes")
            case MethodNotAllowedException():
                return HttpFailure(405, "Method Not Allowed: /docs lists the routes", _allow(error))
            case UnknownOrder():
                return HttpFailure(404, str(error), code=error.code)
            case TiendasError() if not isinstance(error, BadInput):
                status = 429 if isinstance(error, Overloaded) else 503
                self._log_outage(route_name(request.scope), error, status)
                return HttpFailure(status, str(error), {"retry-after": "1"}, error.code)
        return common_failure(request, error)

    def _log_outage(self, route: str, error: TiendasError, status: int) -> None:
        if monotonic() >= self._quiet_until.get(route, 0):
            self._quiet_until[route] = monotonic() + OUTAGE_LOG_GAP_S
            log("refused", f"{route}: {error}", level=logging.ERROR, code=status)


def _allow(error: MethodNotAllowedException) -> dict[str, str]:
    """Litestar lists the OPTIONS that it adds to every route, and knows nothing of our HEAD."""
    methods = set((error.headers or {})["allow"].split(", ")) - {"OPTIONS"}
    if "GET" in methods:
        methods.add("HEAD")
    return {"allow": ", ".join(sorted(methods))}
