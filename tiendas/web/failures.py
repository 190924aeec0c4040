"""Turns whatever went wrong into an answer: JSON for programs, and a page for people."""

import logging
from http import HTTPStatus
from typing import Any

from litestar import Response

from tiendas.model.errors import BadInput, Forbidden, NoAnswer, ReasonCode, Refused, TiendasError
from tiendas.model.ids import printable
from tiendas.model.lines import in_words
from tiendas.serving.failures import ErrorBody, HttpFailure, common_failure
from tiendas.serving.log import log
from tiendas.web.console import AnyRequest, console_of
from tiendas.web.pages import render
from tiendas.web.stores import Stores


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
        case NoAnswer():
            log("no_answer", str(error), level=logging.WARNING)
            status = 504
        case _:
            return common_failure(request, error)
    return HttpFailure(status, for_clerks(error, console_of(request).stores), code=error.code)


def for_clerks(error: TiendasError, stores: Stores) -> str:
    """An error's own words are for operators. These would name commands and their options."""
    facts = error.facts
    where = ", ".join(map(stores.title, facts.stores))
    match error.code:
        case ReasonCode.NO_ANSWER:
            return f"{where or 'a store'} did not answer"
        case ReasonCode.NEEDS_REASON:
            return "an override needs a reason"
        case ReasonCode.NOT_WAITING:
            return f"no order {facts.order} is waiting here"
        case ReasonCode.SEVERAL_ORDERS:
            channels = ", ".join(facts.channels)
            return f"{facts.order} names several orders: say which channel (one of {channels})"
        case ReasonCode.SHORT:
            return (
                f"order {facts.order} is short of {in_words(facts.lines)}: "
                "hand over what there is, or receive more first"
            )
        case ReasonCode.NOT_SOLD if facts.order:
            return (
                f"nothing was handed over under {facts.order} at any store that is in the chain "
                "now: check the web order's id, or the receipt's ref"
            )
        case ReasonCode.SEVERAL_SALES:
            channels = f" (channels: {', '.join(facts.channels)})" if facts.channels else ""
            return f"{facts.order} names several sales, at {where}{channels}: say which one"
        case ReasonCode.SELLER_RETIRED:
            return (
                f"a store that has left the chain may have sold {facts.order}, and cannot vouch "
                "for it: check the receipt, and receive any goods that are fit for sale"
            )
    return str(error)
