"""Turns whatever went wrong into an answer: JSON for programs, and a page for people."""

import logging
from http import HTTPStatus
from typing import Any

from litestar import Response

from tiendas.model.errors import BadInput, Forbidden, NoAnswer, Refused
from tiendas.model.ids import printable
from tiendas.serving.failures import ErrorBody, HttpFailure, common_failure
from tiendas.serving.log import log
from tiendas.web.console import AnyRequest, console_of
from tiendas.web.pages import render
from tiendas.web.stores import NothingSent
from tiendas.web.wording import for_clerks


def explain(request: AnyRequest, error: Exception) -> Response[Any]:
    console = console_of(request)
    failure = _failure(request, error)
    status, text = failure.status, printable(failure.text)
    if request.scope["path"].startswith(("/api/", "/metrics")):
        return Response(ErrorBody(text, failure.code), status_code=status, headers=failure.headers)
    # A damaged users' file is one way to get here, so it is not read again after a fault.
    caller = console.logged_in(request) if status < 500 else None
    if status == 404:
        text = "The console has no such page."
    page = render("refusal", HTTPStatus(status).phrase.capitalize(), caller, status, error=text)
    page.headers.update(failure.headers or {})
    return page


def _failure(request: AnyRequest, error: Exception) -> HttpFailure:
    match error:
        case BadInput():
            status = 422
        case Forbidden():
            status = 403
        case Refused():
            status = 409
        case NothingSent():
            status = 503
        case NoAnswer():
            log("no_answer", str(error), level=logging.WARNING)
            status = 504
        case _:
            return common_failure(request, error)
    return HttpFailure(status, for_clerks(error, console_of(request).stores.name), code=error.code)
