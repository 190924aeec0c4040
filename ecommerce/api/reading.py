"""Refuses a request that could be read in two ways, or of which a part would be ignored."""

import json
from collections import Counter
from typing import Any
from urllib.parse import parse_qs, unquote_to_bytes

import msgspec
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.params import QueryParameter

from tiendas.model.errors import BadInput
from tiendas.serving.bodies import JsonRequest


class ShopRequest(JsonRequest):
    strict = False  # so that 2.0 is 2, as it is in a file

    async def json(self) -> Any:
        data = await super().json()
        _refuse_repeated_keys(await self.body())
        return data


async def check_url(request: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    path, query = request.scope["raw_path"], request.scope["query_string"]
    try:
        if b"%" in path:
            unquote_to_bytes(path).decode()  # or else two ids could be read as the same one
        if query:
            _check_query(parse_qs(query.decode(), keep_blank_values=True, errors="strict"), handler)
    except UnicodeDecodeError:
        raise BadInput("the request is not UTF-8") from None


def _check_query(given: dict[str, list[str]], handler: BaseRouteHandler) -> None:
    known = {
        name: field
        for name, field in handler.parsed_fn_signature.parameters.items()
        if isinstance(field.kwarg_definition, QueryParameter)
    }
    if not known:
        raise BadInput("this route takes no query: write a ? in an order id as %3F")
    for name, values in given.items():
        if name not in known:
            raise BadInput(f"the query has an unknown field `{name}`")
        if len(values) > 1 and not known[name].is_non_string_sequence:
            raise BadInput(f"the query has `{name}` more than once")


def _refuse_repeated_keys(body: bytes) -> None:
    """The last one would win, and the order would lose a line without a word."""

    def check(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise BadInput(f"the body has {key!r} twice in one object")

    # A dropped key takes its colon along, which is far cheaper to see than the key itself.
    colons = body.count(b":") + body.lower().count(b"\\u003a")
    if msgspec.json.encode(msgspec.json.decode(body)).count(b":") != colons:
        json.loads(body, object_pairs_hook=check)
