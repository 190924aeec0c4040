"""Orders with no ids are known by their file's name and their place in it."""

from collections.abc import Iterator
from hashlib import blake2s

import msgspec
from msgspec import Struct

from tiendas.model.baskets import Baskets
from tiendas.model.errors import BadInput, Refused
from tiendas.model.ids import UNPRINTABLE
from tiendas.tables.orders import OrderFile

_CHUNK = 10_000
_MAX_NAME_CHARS = 150
_as_lines = msgspec.json.Encoder(order="deterministic").encode_lines


class FileRound(Struct, frozen=True):
    """What a file held when it was last run."""

    round: int  # raised by --again
    orders: int
    digest: str
    rejected: list[int]  # places that were never placed, and so may be corrected

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()


def next_run(
    name: str, file: OrderFile, last: str | None, *, again: bool, rebuilt_round: int = 0
) -> FileRound | None:
    """Refuses a file that changed other than by growing. None for a file with its own ids.

    `rebuilt_round` is the round that the ledgers showed when a lost journal was rebuilt.
    """
    if file.named and again:
        raise BadInput(
            f"{name} has order ids, so --again cannot make its orders new: change the ids"
        )
    if file.named or not len(file):
        return None
    before = msgspec.json.decode(last, type=FileRound) if last else None
    if before and before.round <= rebuilt_round:
        before = None
    rejected = sorted(file.rejected)
    number = before.round if before else rebuilt_round
    number = number + again if number else 1
    run = FileRound(number, len(file), _digest(file, len(file), rejected), rejected)
    if before and not again and run != before:
        grown = len(file) >= before.orders
        if not grown or _digest(file, before.orders, before.rejected) != before.digest:
            raise changed(name)
    return run


def changed(name: str) -> Refused:
    return Refused(
        f"{name} has changed since it was last run, and its orders have no ids to tell "
        "old from new. Put it back as it was, or add --again to run all of it as new"
    )


def id_prefix(name: str) -> str:
    prefix = UNPRINTABLE.sub("?", name).strip()
    if prefix == name and len(prefix) <= _MAX_NAME_CHARS:
        return prefix
    tail = blake2s(name.encode(errors="backslashreplace"), digest_size=6).hexdigest()
    return f"{prefix[:_MAX_NAME_CHARS]}~{tail}"


def with_ids(
    name: str, file: OrderFile, run: FileRound | None, size: int
) -> Iterator[tuple[list[str], Baskets]]:
    """The file's orders in chunks, every one with an id."""
    prefix = id_prefix(name)
    if run and run.round > 1:
        prefix += f"/{run.round}"  # no file's name has a slash
    done = 0
    for ids, baskets in file.chunks(size):
        places = range(done + 1, done + len(baskets) + 1)
        yield ([f"{prefix}#{place}" for place in places] if run else ids), baskets
        done += len(baskets)


def _digest(file: OrderFile, count: int, left_out: list[int]) -> str:
    digest, done, blank = blake2s(digest_size=16), 0, set(left_out)
    for _, chunk in file.chunks(_CHUNK):
        baskets = list(chunk)[: count - done]
        if blank:
            baskets = [{} if place in blank else lines for place, lines in enumerate(baskets, done)]
        digest.update(_as_lines(baskets))
        done += len(baskets)
        if done == count:
            break
    return digest.hexdigest()
