"""Turns whatever went wrong into an answer: JSON for programs, and a page for people."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from tiendas.jobs.planning.rights import Forbidden
from tiendas.model.errors import BadInput, NoAnswer, Refused, TiendasError
from tiendas.model.ids import printable
from tiendas.serving.log import log
from tiendas.web.pages import render

MOST_FAULTS_TOLD = 5


class Failure(BaseModel):
    error: str


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Failure, "description": meaning}
    for status, meaning in {
        400: "The body could not be read.",
        401: "No token or session, or a wrong one.",
        403: "The user lacks the grant.",
        404: "No such store.",
        409: "The store refused. Nothing was changed.",
        413: "The body is too large.",
        422: "Bad input. Nothing was changed.",
        503: "The store is down. Nothing was sent.",
        504: "The store did not answer, and may have acted. Repeat with the same ref.",
    }.items()
}


def explain_failures(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, TiendasError):
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return _answer(request, error.status_code, error.detail, error.headers)
        case RequestValidationError():
            faults = error.errors()[:MOST_FAULTS_TOLD]
            told = [f"{'.'.join(map(str, each['loc']))[:200]}: {each['msg']}" for each in faults]
            return _answer(request, 422, "; ".join(told))
        case BadInput():
            return _answer(request, 422, str(error))
        case Forbidden():
            return _answer(request, 403, str(error))
        case Refused():
            return _answer(request, 409, str(error))
        case NoAnswer():
            log("no_answer", str(error), level=logging.WARNING)
            # The advice that follows is for the command line.
            return _answer(request, 504, str(error).partition(". Start ")[0])
    log("fault", str(error), level=logging.ERROR)  # it may name files, which are not for visitors
    return _answer(request, 500, "The console has a fault, which its log describes.")


def _answer(
    request: Request, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    message = printable(message)
    if request.scope["path"].startswith(("/api/", "/metrics")):
        return JSONResponse({"error": message}, status, headers)
    # A damaged access file is one way to get here, so it is not read again after a fault.
    caller = request.app.state.console.logged_in(request) if status < 500 else None
    if status == 404:
        message = "The console has no such page."
    page = render("refusal", HTTPStatus(status).phrase.capitalize(), caller, status, error=message)
    page.headers.update(headers or {})
    return page
