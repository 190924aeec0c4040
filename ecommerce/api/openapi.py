"""The API as an OpenAPI 3.1 document."""

from importlib.metadata import version
from typing import Any

import msgspec

from ecommerce.api.endpoints import ENDPOINTS, ORDER, Endpoint
from ecommerce.api.shapes import Problem
from ecommerce.api.signing import Notice
from tiendas.model.limits import MAX_ID_CHARS

Json = dict[str, Any]

ABOUT = (
    "Sells a chain's stock from a web shop. Every route needs the header `Authorization: Bearer "
    "TOKEN`. Every request is safe to repeat. An order that is `unavailable` or `pending` is not "
    "finished: send the same request again."
)
FAILURES = {
    401: "The bearer token is missing or wrong.",
    404: "The channel has no order of that id.",
    409: "That id was placed before with other lines.",
    413: "The body is too large.",
    422: "The request is not valid. Nothing was changed.",
    429: "Too many orders are in flight. Nothing was sent.",
    503: "The journal cannot be used just now. Send the same request again.",
}
ORDER_ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "description": "Your id for the order, percent-encoded. It may hold #, / and spaces.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_ID_CHARS},
    "example": "W1",
}


def document() -> Json:
    used = [shape for each in ENDPOINTS for shape in (each.body, each.answer) if shape]
    shapes = list(dict.fromkeys([*used, Problem, Notice]))
    references, components = msgspec.json.schema_components(
        shapes, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(shapes, references, strict=True))
    paths: dict[str, Json] = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    notice = {
        "summary": "An event, signed as Standard Webhooks describes, and sent until it gets a 2xx.",
        "requestBody": {"required": True, "content": _json(schemas[Notice])},
        "responses": {"2XX": {"description": "Delivered."}},
        "security": [],
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "tiendas web shop API",
            "version": version("tiendas"),
            "description": ABOUT,
        },
        "security": [{"token": []}],
        "paths": paths,
        "webhooks": {"event": {"post": notice}},
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: dict[type, Json]) -> Json:
    answer = _json(schemas[endpoint.answer])
    if endpoint.answer is bytes:
        answer = {"text/plain": {"schema": {"type": "string"}}}
    responses = {"200": {"description": "The answer.", "content": answer}}
    for code in sorted({401, 422, *endpoint.failures, *([413] if endpoint.body else [])}):
        responses[str(code)] = {"description": FAILURES[code], "content": _json(schemas[Problem])}
    operation = {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.summary,
        "parameters": [ORDER_ID] * (ORDER in endpoint.path) + _parameters(endpoint.query),
        "responses": responses,
    }
    if endpoint.body:
        required = any(field.required for field in msgspec.structs.fields(endpoint.body))
        content = _json(schemas[endpoint.body], endpoint.example)
        return operation | {"requestBody": {"required": required, "content": content}}
    return operation


def _parameters(query: type | None) -> list[Json]:
    if query is None:
        return []
    (shape,) = msgspec.json.schema_components([query])[1].values()
    return [
        {
            "name": name,
            "in": "query",
            "required": name in shape.get("required", ()),
            "description": schema.pop("description"),
            "schema": schema,
        }
        for name, schema in shape["properties"].items()
    ]


def _json(schema: Json, example: object = None) -> Json:
    return {"application/json": {"schema": schema} | ({"example": example} if example else {})}
