"""The OpenAPI document as one page for people, with no script and nothing from elsewhere."""

import re
from importlib.resources import files

from jinja2 import Environment
from markupsafe import Markup, escape

from ecommerce.api.openapi import Json

POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def manual(document: Json) -> str:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"kind": _kind, "prose": _prose}
    template = files("ecommerce.api").joinpath("manual.html").read_text("utf-8")
    return environment.from_string(template).render(document)


def _prose(text: str) -> Markup:
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _kind(schema: Json) -> Markup:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return Markup('<a href="#{0}">{0}</a>').format(name)
    if "anyOf" in schema:
        kinds = [_kind(each) for each in schema["anyOf"] if each != {"type": "null"}]
        return Markup(" or ").join(kinds)
    if "enum" in schema:
        return Markup(" | ").join(each for each in schema["enum"] if each is not None)
    if "items" in schema:
        return "list of " + _kind(schema["items"])
    if "additionalProperties" in schema:
        return "map to " + _kind(schema["additionalProperties"])
    return escape(schema.get("format") or schema["type"])
