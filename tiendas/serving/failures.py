"""What a failed request is told, and the failures that are the same in every app."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from litestar import Request
from litestar.exceptions import HTTPException, ValidationException
from litestar.openapi import ResponseSpec
from msgspec import Struct

from tiendas.model.errors import BadInput, ReasonCode
from tiendas.serving.log import log

MAX_ERROR_CHARS = 500


class ErrorBody(Struct, gc=False, omit_defaults=True):
    """Why a request failed: `error` is for people, and `reason_code` for programs."""

    error: str
    reason_code: ReasonCode | None = None


class HttpFailure(NamedTuple):
    status: int
    text: str
    headers: Mapping[str, str] | None = None
    code: ReasonCode | None = None


def common_failure(request: Request[Any, Any, Any], error: Exception) -> HttpFailure:
    """For an error to which the app gives no meaning of its own."""
    match error:
        case BadInput():
            return HttpFailure(422, str(error)[:MAX_ERROR_CHARS], code=error.code)
        case ValidationException():
            faults = error.extra if isinstance(error.extra, list) else []
            text = "; ".join(f"{each.get('key', 'request')}: {each['message']}" for each in faults)
            return HttpFailure(
                422, (text or error.detail)[:MAX_ERROR_CHARS], code=ReasonCode.BAD_INPUT
            )
        case HTTPException(status_code=413):
            limit = request.route_handler.resolve_request_max_body_size()
            text = f"the request's body is over the limit of {limit:,} bytes"
            return HttpFailure(413, text, code=ReasonCode.BAD_INPUT)
        case HTTPException() if error.status_code != 500:
            return HttpFailure(error.status_code, error.detail, error.headers)
    # It may name files, which are not for callers.
    log("fault", f"{type(error).__name__}: {error}", level=logging.ERROR)
    return HttpFailure(500, "The server has a fault, which its log describes.")


def documented(meanings: Mapping[int, str], body: type = ErrorBody) -> dict[int, ResponseSpec]:
    """A handler's `responses`, from what each of its failures' statuses means."""
    return {
        status: ResponseSpec(body, description=meaning, generate_examples=False)
        for status, meaning in meanings.items()
    }
