"""How a request's JSON becomes the struct that its handler names as `data`."""

from typing import Any

import msgspec
from litestar import Request
from litestar.exceptions import ClientException, InternalServerException

from tiendas.model.errors import BadInput

MAX_BODY_BYTES = 2**20


class JsonRequest(Request[Any, Any, Any]):
    """Litestar by itself takes "2" for 2, and leaves the field's place out of its message."""

    strict = True

    async def body(self) -> bytes:
        """A body that is left out is an object with no fields."""
        try:
            return await super().body() or b"{}"
        except InternalServerException:  # which is what Litestar calls a caller that has left
            raise ClientException("the request ended before its body did") from None

    async def json(self) -> Any:
        field = self.route_handler.parsed_data_field
        shape = field.annotation if field else Any
        try:
            return msgspec.json.decode(await self.body(), type=shape, strict=self.strict)
        except UnicodeDecodeError:
            raise BadInput("the request is not UTF-8") from None
        except RecursionError:
            raise BadInput("the body is nested too deeply") from None
        except msgspec.DecodeError as error:
            raise BadInput(str(error)) from None
