"""The defaults that both web apps are built with."""

import asyncio
import json

import pytest
from litestar import Response, post
from litestar.params import JSONBody
from litestar.testing import TestClient
from msgspec import Struct

from tiendas.serving.app import build_app
from tiendas.serving.failures import ErrorBody, common_failure


class Share(Struct, forbid_unknown_fields=True):
    """Units among people."""

    units: int
    people: int = 1


def explain(request, error):
    failure = common_failure(request, error)
    return Response(ErrorBody(failure.text, failure.code), status_code=failure.status)


@pytest.fixture
def app():
    @post("/share", status_code=200)
    async def share(data: JSONBody[Share]) -> int:
        return data.units // data.people

    return build_app([share], title="Shares", about="", explain=explain, docs_under="/api")


def test_a_body_is_read_strictly(app):
    assert TestClient(app).post("/share", json={"units": 4, "people": 2}).json() == 2
    refused = TestClient(app).post("/share", json={"units": "4"})
    assert (refused.status_code, refused.json()["reason_code"]) == (422, "bad_input")
    assert "$.units" in refused.json()["error"]


def test_a_fault_is_logged_and_kept_from_the_caller(app, caplog):
    failed = TestClient(app).post("/share", json={"units": 4, "people": 0})
    assert failed.status_code == 500 and "zero" not in failed.text.lower()
    assert "ZeroDivisionError" in caplog.text


def test_a_caller_that_leaves_is_no_fault(app, caplog):
    sent = []

    async def receive():
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/share", "headers": []}
    asyncio.run(app(scope, receive, send))
    assert sent[0]["status"] == 400 and "ended" in json.loads(sent[1]["body"])["error"]
    assert not caplog.records


def test_the_one_document_has_the_shapes_and_only_our_statuses(app):
    document = TestClient(app).get("/api/openapi.json").json()
    shape = document["components"]["schemas"]["Share"]
    assert (shape["description"], shape["additionalProperties"]) == ("Units among people.", False)
    assert list(document["paths"]) == ["/share"]
    assert list(document["paths"]["/share"]["post"]["responses"]) == ["200"]
    assert TestClient(app).get("/schema/openapi.json").status_code == 404
