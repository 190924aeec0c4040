"""Places the orders of a file, or tells what placing them would do."""

from collections.abc import Iterator
from functools import partial

from ecommerce.client.blocking import Client
from ecommerce.client.core import Options
from ecommerce.client.operations import Bulk, orders_ahead, place_checked
from ecommerce.client.stream import CHUNK, stream_chunks
from ecommerce.journal.records import OrderState
from ecommerce.journal.states import status_of
from ecommerce.model import OTHER_LINES, Result
from ecommerce.recovery.rebuild import round_memo
from ecommerce.rules.context import StepContext
from ecommerce.rules.intake import Checked, rejection
from ecommerce.rules.procedures import Procedure, at_once
from ecommerce.rules.store_health import StoreHealth
from tiendas.model.errors import ReasonCode
from tiendas.model.values import Status, others, pick
from tiendas.tables.orders import OrderFile
from tiendas.tables.rounds import FileRound, changed, id_prefix, next_run, with_ids

# The order, what it would be, its lines, and the reason with its code
Preview = tuple[str, str, dict[str, int], str | None, ReasonCode | None]


def place_file(
    client: Client, name: str, file: OrderFile, options: Options, *, again: bool
) -> Iterator[list[Result]]:
    run = _agree_on_run(client, name, file, again=again, record=True)

    def chunks() -> Iterator[Checked]:
        done = 0
        for ids, baskets in with_ids(name, file, run, CHUNK):
            sizes = baskets.sizes() if file.rejected else ()
            bad = [at for at, size in enumerate(sizes) if not size]
            rejected = [rejection(ids[at], file.rejected[done + at]) for at in bad]
            good = others(bad, len(ids))
            yield Checked(pick(ids, good), baskets.pick(good), rejected)
            done += len(ids)

    terms = client.core.terms(**options)
    bulk = Bulk(partial(place_checked, terms), orders_ahead(terms))
    yield from stream_chunks(client.core, bulk, chunks())


def preview_file(
    client: Client, name: str, file: OrderFile, *, again: bool
) -> Iterator[list[Preview]]:
    run, done = _agree_on_run(client, name, file, again=again, record=False), 0
    for ids, baskets in with_ids(name, file, run, CHUNK):
        known = _find(client, ids)
        rows: list[Preview] = []
        for index, (order, lines) in enumerate(zip(ids, baskets, strict=True)):
            state = known.get(index)
            if fault := file.rejected.get(done + index):
                rows.append((order, "rejected", lines, fault, ReasonCode.BAD_INPUT))
            elif state and not state.was_placed_with(lines):
                rows.append((order, "rejected", lines, OTHER_LINES, ReasonCode.OTHER_LINES))
            elif state and status_of(state) is not Status.UNAVAILABLE:
                rows.append((order, "already placed", lines, None, None))
            else:
                rows.append((order, "new", lines, None, None))
        done += len(ids)
        yield rows


def _agree_on_run(
    client: Client, name: str, file: OrderFile, *, again: bool, record: bool
) -> FileRound | None:
    """A compare-and-set, as another process may be starting on a file of the same name."""
    memos = f"file {name!a}", round_memo(id_prefix(name))

    def read(context: StepContext) -> list[str | None]:
        return [context.journal.memo(memo) for memo in memos]

    def swap(
        context: StepContext, _: StoreHealth, old: list[str | None], new: str
    ) -> Procedure[bool]:
        context.journal.lock()
        if unchanged := read(context) == old:
            context.journal.set_memo(memos[0], new)
            if old[1]:
                context.journal.set_memo(memos[1], "")
        return at_once(unchanged)

    while True:
        last, rebuilt = old = client.run(lambda context, _: at_once(read(context)))
        run = next_run(name, file, last, again=again, rebuilt_round=int(rebuilt or 0))
        if run and rebuilt and _contradicts_journal(client, name, file, run):
            raise changed(name)
        if not run or not record or client.run(partial(swap, old=old, new=run.as_text())):
            return run


def _contradicts_journal(client: Client, name: str, file: OrderFile, run: FileRound) -> bool:
    """A rebuilt journal has no digest of the file, only the orders that were filled."""
    for ids, baskets in with_ids(name, file, run, CHUNK):
        if not all(it.was_placed_with(baskets[at]) for at, it in _find(client, ids).items()):
            return True
    return False


def _find(client: Client, ids: list[str]) -> dict[int, OrderState]:
    return client.run(lambda context, _: at_once(context.journal.find(ids)))
