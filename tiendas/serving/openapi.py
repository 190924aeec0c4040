"""An app's OpenAPI document: Litestar describes the routes, and msgspec the shapes."""

from http import HTTPStatus
from typing import Any

import msgspec
from litestar import Litestar
from litestar.openapi.spec import Reference, Schema
from litestar.plugins import OpenAPISchemaPlugin
from litestar.typing import FieldDefinition

Json = dict[str, Any]

SHAPES_AT = "#/components/schemas/"


def reference(shape: type) -> Reference:
    return Reference(SHAPES_AT + shape.__name__)


class ShapeSchemas(OpenAPISchemaPlugin):
    """Litestar's own schema of a struct lacks its docstring and its ban on unknown fields."""

    def __init__(self, shapes: list[type]) -> None:
        self.shapes = shapes

    def is_plugin_supported_field(self, field_definition: FieldDefinition) -> bool:
        return not field_definition.is_union and field_definition.is_subclass_of(msgspec.Struct)

    def to_openapi_schema(
        self, field_definition: FieldDefinition, schema_creator: object
    ) -> Schema:
        self.shapes.append(field_definition.annotation)
        return Schema(all_of=[reference(field_definition.annotation)])


def document(app: Litestar) -> Json:
    described: Json = app.openapi_schema.to_schema()
    shapes = app.plugins.get(ShapeSchemas).shapes
    _, schemas = msgspec.json.schema_components(shapes, ref_template=SHAPES_AT + "{name}")
    described["components"].setdefault("schemas", {}).update(schemas)
    for methods in described["paths"].values():
        for operation in methods.values():
            _correct(operation, schemas)
    return described


def _correct(operation: Json, schemas: Json) -> None:
    """Where our apps answer otherwise than Litestar supposes."""
    responses = operation["responses"]
    if (answer := responses.get("200")) and answer["description"] == HTTPStatus.OK.description:
        answer["description"] = "The answer."
    if "400" in responses and not _shape_name(responses["400"]):
        del responses["400"]  # Litestar's own, for what is a 422 here
    if body := operation.get("requestBody"):
        name = _shape_name(body)
        body["required"] = not name or bool(schemas[name].get("required"))


def _shape_name(message: Json) -> str:
    """Of the struct that is this request's or response's body, if it is one."""
    schema = message.get("content", {}).get("application/json", {}).get("schema", {})
    return str(schema.get("allOf", [{}])[0].get("$ref", "")).removeprefix(SHAPES_AT)
