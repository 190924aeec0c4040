"""The API that makes a code with which a machine joins the chain."""

from typing import Annotated, Literal

from litestar import Router
from litestar.params import JSONBody
from msgspec import Meta, Struct

from tiendas.model.errors import BadInput
from tiendas.model.values import Name, StoreId
from tiendas.operator.admin import invitations
from tiendas.serving.log import log
from tiendas.settings.grants import ADMIN
from tiendas.web.api.routing import TheCaller, api_post
from tiendas.web.console import TheConsole


class InvitationBody(Struct, kw_only=True, forbid_unknown_fields=True):
    ref: Annotated[Name, Meta(description="Your key. Sent again soon, it gets the same code.")]
    kind: Literal["store", "machine", "web"]
    name: Annotated[Name | None, Meta(description="Of a new store.")] = None
    address: Annotated[Name | None, Meta(description="Of a new store, or a new one.")] = None
    store: Annotated[StoreId | None, Meta(description="That gets a new machine.")] = None


class InvitationView(Struct):
    store: int | None
    code: str


@api_post("/invitations", sync_to_thread=True)
def invite(
    data: JSONBody[InvitationBody], caller: TheCaller, console: TheConsole
) -> InvitationView:
    """The code works once, within 15 minutes."""

    def write() -> InvitationView:
        with console.stores.reach() as chain:
            if data.kind == "web":
                made = invitations.invite_web(chain)
            elif data.kind == "machine" and data.store is not None:
                made = invitations.invite_machine(chain, data.store, data.address)
            elif data.kind == "store" and data.name and data.address:
                made = invitations.invite_store(chain, data.name.strip(), data.address.strip())
            else:
                raise BadInput("a new store needs a name and an address, and a machine its store")
        log("invited", f"{caller.user} invited a new {data.kind}", user=caller.user)
        return InvitationView(made.store, made.code)

    caller.require([ADMIN])
    return console.repeats.once(caller.user, data.ref, data, write)


router = Router("/", tags=["people"], route_handlers=[invite])
