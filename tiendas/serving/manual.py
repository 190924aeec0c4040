"""The OpenAPI document as one page for people, with no script and nothing from elsewhere."""

import re
from importlib.resources import files

from jinja2 import Environment
from markupsafe import Markup, escape

from tiendas.serving.openapi import Json

POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def manual(document: Json) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"kind": _kind, "prose": _prose}
    template = files("tiendas.serving").joinpath("manual.html").read_text("utf-8")
    return environment.from_string(template).render(document)


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _kind(schema: Json) -> Markup:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return Markup('<a href="#{0}">{0}</a>').format(name)
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return Markup(" or ").join(_kind(each) for each in choices if each != {"type": "null"})
    if "enum" in schema:
        return Markup(" | ").join(each for each in schema["enum"] if each is not None)
    if schema.get("items"):
        return "list of " + _kind(schema["items"])
    if schema.get("additionalProperties"):
        return "map to " + _kind(schema["additionalProperties"])
    return escape(schema.get("format") or schema.get("type", "anything"))
