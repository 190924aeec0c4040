"""Makes the codes with which machines join the chain."""

import secrets
import time
from typing import NamedTuple

from tiendas.model.errors import BadInput, Refused
from tiendas.operator.admin import membership, sharing
from tiendas.operator.chain import Chain
from tiendas.protocol.peers import GATES, Address
from tiendas.settings import invitations
from tiendas.settings.config import Config
from tiendas.settings.network import Store, parse_address
from tiendas.settings.network_file import changing
from tiendas.store.launcher import is_this_machine
from tiendas.transport.join_codes import SECRET_BYTES, JoinCode


class Invited(NamedTuple):
    store: int | None  # None for a web server
    code: str  # show it once, and never log it
    host: int  # the store that must be running when the code is used


def invite_store(chain: Chain, name: str, address: str | None, store: int | None = None) -> Invited:
    """Adds the store. The same name and address again only give a new code."""
    config = chain.config
    config.reload()
    host = _host(config, None, address)
    same = [it for it in config.network.active if it.name.casefold() == name.casefold()]
    if same and same[0].address == address and store in (None, same[0].id):
        return _invite(config, _host(config, same[0].id, address), same[0].id, is_new=True)
    added = membership.add_store(chain, name, address, store).store
    return _invite(config, host, added.id, is_new=True)


def invite_machine(chain: Chain, store: int, address: str | None = None) -> Invited:
    """For a store's new machine, which may have a new address."""
    config = chain.config
    config.reload()
    host = _host(config, store, address or config.network.store(store).address)
    if address:
        membership.change_store(chain, store, address=address)
    return _invite(config, host, store, is_new=False)


def invite_web(chain: Chain) -> Invited:
    chain.config.reload()
    return _invite(chain.config, _host(chain.config, None, None), None, is_new=False)


def _host(config: Config, guest: int | None, address: str | None) -> Store:
    """A store of this folder, since that is where the invitation is kept."""
    running = sharing.running_here(config)
    here = [it for it in config.network.active if is_this_machine(it.network_address[0])]
    if not here:
        raise Refused("no store runs on this machine: invite from a store's own machine")
    host = min(
        here,
        key=lambda it: (it.id not in running, not config.database(it.id).exists(), it.id == guest),
    )
    is_far = address and not _is_loopback(parse_address(address, "--address"))
    if is_far and _is_loopback(host.network_address):
        raise BadInput(
            f"no other machine can reach {host.title} at {host.address}. Put this machine's own "
            f"address in {config.network_file}, restart the store, and invite again"
        )
    return host


def _is_loopback(address: Address) -> bool:
    return address[0].startswith("127.")


def _invite(config: Config, host: Store, store: int | None, *, is_new: bool) -> Invited:
    with changing(config):
        invitations.clear_old_invitations(config)
        while invitations.invitation_file(config, gate := secrets.randbelow(GATES)).exists():
            pass
        code = JoinCode(host.side_address, gate, secrets.token_bytes(SECRET_BYTES))
        invitation = invitations.Invitation(code.key, host.id, time.time(), store, is_new)
        invitations.write_invitation(config, gate, invitation)
    return Invited(store, code.text, host.id)
