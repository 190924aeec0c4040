"""A store's opening stock: read once, into a new database."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tiendas.model.errors import BadInput
from tiendas.model.records import Remembered
from tiendas.protocol.commands import Describe, Receive
from tiendas.settings.config import Config
from tiendas.stock.stockroom import Stockroom
from tiendas.store.log import Log

_MEMO = "opening stock"


class OpeningOptions(NamedTuple):
    """How to read the file. They count only at a store's first start."""

    columns: Sequence[str] = ()  # as given to --map
    skip_invalid: bool = False


AS_IT_STANDS = OpeningOptions()


def furnish(
    room: Stockroom, config: Config, log: Log, options: OpeningOptions = AS_IT_STANDS
) -> None:
    path, stock, details = _find(config, room.store), Receive({}), []
    if path:
        # Only a first start needs the readers.
        from tiendas.tables.headings import parse_map
        from tiendas.tables.stock import read_stock

        file = read_stock(
            path,
            stores=config.network.names,
            columns=parse_map(options.columns),
            skip_invalid=options.skip_invalid,
        )
        shared = path.stem.lower() == "stock" and len(config.network.stores) > 1
        if shared and None in file.by_store and file.by_store[None].quantities:
            raise BadInput(
                f"{path} has no store column, so every store would claim the same units. "
                "Add that column, or name the file for its store, as in stock0" + path.suffix
            )
        log.say("opening_stock", file.notes[0], file=file.as_json())
        for note in file.notes[1:]:
            log.say("opening_stock", note)
        if table := file.by_store.get(room.store) or file.by_store.get(None):
            stock = Receive(table.quantities, Describe(table.labels, table.names, table.safety))
        details = file.details.edits(booked=stock.lines)
    memo = Remembered(_MEMO, _digest(path))
    for note in room.add_opening_stock(stock, path.name if path else "", memo, details)[:20]:
        log.say("opening_stock", f"Left out: {note}")
    if stock.lines and path:
        log.say("opening_stock", f"took {len(stock.lines):,} products from {path.name}")
    else:
        why = f"{path.name} has nothing for it" if path else f"there is no stock{room.store}.json"
        log.say("opening_stock", f"starts empty, as {why}; `tiendas receive` adds stock")


def warn_if_edited(room: Stockroom, config: Config, log: Log) -> None:
    try:
        path = _find(config, room.store)
        if path and _digest(path) != room.books.memos.get(_MEMO):
            log.warn(
                "opening_stock",
                f"{path.name} changed after the first start and is not applied. To correct the "
                "stock use `tiendas count`; to start over, `tiendas reset`",
            )
    except BadInput as error:
        log.warn("opening_stock", str(error))


def _find(config: Config, store: int) -> Path | None:
    return config.table(f"stock{store}") or config.table("stock")


def _digest(path: Path | None) -> str:
    if path is None:
        return ""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "blake2s").hexdigest()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
