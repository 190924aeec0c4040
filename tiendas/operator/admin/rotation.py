"""Changes a key while the chain runs: add the new one, promote it, then drop the old one.

After each step, a machine that has the changed file and one that does not still understand each
other. So the next step is refused until every store has the last.
"""

import time
from collections.abc import Callable, Sequence

from tiendas.model.errors import Refused
from tiendas.operator.chain import Chain
from tiendas.operator.status import answering, lagging
from tiendas.protocol.status import Traffic
from tiendas.settings.config import Config, KeyKind
from tiendas.settings.keys import digests_ever, key_digest, new_key, read_key_file, write_keys
from tiendas.settings.network_file import changing
from tiendas.store.database_lock import is_running

NEXT, OLD = "next", "old"
CLIENT_RELOAD_S = 1.5  # ecommerces cannot be asked; they reread the files within a second

Keys = dict[bytes, str]  # each with its remark in the file


def next_step(keys: Keys) -> str:
    return "add" if len(keys) == 1 else "promote" if NEXT in keys.values() else "drop"


def add(chain: Chain, kinds: Sequence[KeyKind], *, force: bool = False) -> None:
    def change(keys: Keys) -> Keys:
        if next_step(keys) == "drop":
            raise Refused("the last change of keys is not finished: run `tiendas keys drop` first")
        return keys if NEXT in keys.values() else keys | {new_key(): NEXT}

    _step(chain, kinds, change, force)


def promote(chain: Chain, kinds: Sequence[KeyKind], *, force: bool = False) -> None:
    def change(keys: Keys) -> Keys:
        if next_step(keys) == "add":
            raise Refused("there is no new key: run `tiendas keys add` first")
        new = next((key for key in keys if keys[key] == NEXT), None)
        return keys if new is None else {new: ""} | {key: OLD for key in keys if key != new}

    _step(chain, kinds, change, force)


def drop(chain: Chain, kinds: Sequence[KeyKind], *, force: bool = False) -> None:
    def change(keys: Keys) -> Keys:
        if next_step(keys) == "promote":
            raise Refused("the new key is not in use yet: run `tiendas keys promote` first")
        return {next(iter(keys)): ""}

    _step(chain, kinds, change, force)


def rotate(chain: Chain, kinds: Sequence[KeyKind]) -> None:
    """All three steps, or those that an interrupted change has left."""
    config = chain.config
    if away := [each.id for each in config.network.active if not _lives_here(config, each.id)]:
        raise Refused(
            f"{chain.title(*away)} would not see this folder's keys change. Go by steps, with "
            "`invite` and `join` for every other machine after each: `tiendas keys add`, "
            "`promote`, `drop`"
        )
    for step in (add, promote, drop):
        due = [kind for kind in kinds if next_step(read(config, kind)) == step.__name__]
        if due:
            step(chain, due)
            time.sleep(0 if step is drop else CLIENT_RELOAD_S)


def read(config: Config, kind: KeyKind) -> Keys:
    return read_key_file(config.key_file(kind))


def without_these_keys(chain: Chain, kinds: Sequence[KeyKind]) -> list[int]:
    """The stores that are not known to use the key files as they are here."""
    wanted = {kind: list(map(key_digest, read(chain.config, kind))) for kind in kinds}

    def is_current(traffic: Traffic) -> bool:
        return all(traffic.key_digests.get(kind) == digests for kind, digests in wanted.items())

    behind, silent = lagging(chain, is_current, answering(chain))
    config = chain.config  # a store that is stopped here will read the files when it starts
    unsure = [each for each in silent if not _lives_here(config, each) or is_running(config, each)]
    return sorted(behind + unsure)


def _step(
    chain: Chain, kinds: Sequence[KeyKind], change: Callable[[Keys], Keys], force: bool
) -> None:
    config = chain.config
    with changing(config):
        config.reload()
        before = {kind: read(config, kind) for kind in kinds}
        after = {kind: change(keys) for kind, keys in before.items()}
        if after == before:
            return
        if not force and (behind := without_these_keys(chain, kinds)):
            raise Refused(
                f"{chain.title(*behind)} may not have the key files as they are here, and could be "
                "locked out. Have it `tiendas join` again first; --force goes on regardless"
            )
        for kind, keys in after.items():
            path = config.key_file(kind)
            write_keys(path, keys, replace=True, had=digests_ever(path))
        config.reload()


def _lives_here(config: Config, store: int) -> bool:
    return config.network.on_loopback or config.database(store).exists()
