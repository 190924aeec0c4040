"""Checks the whole chain against its ledgers. The stores may go on trading meanwhile."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile

from msgspec import Struct

from tiendas.model.errors import TiendasError
from tiendas.model.records import Returned
from tiendas.model.values import Reservation, Status, tag_of
from tiendas.operator.audit.balances import CrossCheck, return_gaps
from tiendas.operator.audit.replay import MAX_FAULTS, Replay, Units
from tiendas.operator.chain import Chain
from tiendas.operator.losses import doubts
from tiendas.operator.status import copy_trouble
from tiendas.protocol.status import ReadStatus, StoreStatus


class Totals(Struct, frozen=True):
    store: int
    entries: int
    products: int
    orders: int  # web orders, or parts of one, that it has filled or is holding
    on_hand: int
    reserved: int
    damaged: int
    in_transit: int


class Audit(Struct, frozen=True):
    faults: list[str]  # a store that could not be read is one
    notes: list[str]  # worth knowing, and no fault of the books
    stores: list[Totals]
    orders: int

    @property
    def ok(self) -> bool:
        return not self.faults


def audit(chain: Chain) -> Audit:
    stores, silent = chain.readable()
    retired = [each.id for each in chain.config.network.stores if each.retired]
    faults = [str(chain.no_answer([store], "it was not audited")) for store in silent]
    absent = [store for store in retired if not chain.config.database(store).exists()]
    notes = [f"{chain.title(store)} is retired, and its ledger is not here" for store in absent]
    replays: dict[int, Replay] = {}
    for store in stores + [store for store in retired if store not in absent]:
        try:
            replays[store] = _replay(chain, store)
        except TiendasError as error:
            faults.append(f"{chain.title(store)} could not be read: {error}")
    claims = {store: CrossCheck(replay) for store, replay in replays.items()}
    for store, replay in list(replays.items()):
        try:
            for entry in chain.ledger(store, after=replay.position):
                replay.apply(entry)
            if store in stores:
                status = chain.read(store, ReadStatus(), StoreStatus)
                if status.traffic and (trouble := copy_trouble(status)):
                    notes.append(f"{chain.title(store)} is not copied, as {trouble}")
                found = doubts(store, status)
                faults += [f"{chain.title(store)}: {it.what}. {it.remedy}" for it in found]
        except TiendasError as error:
            faults.append(f"{chain.title(store)} could not be read: {error}")
            del replays[store], claims[store]
        replay.finish()
        faults += replay.faults
    gaps = [gap for each in claims.values() for gap in each.transfer_gaps(replays)]
    gaps += return_gaps(claims, replays, len(replays) == len(chain.config.network.stores))
    faults += [gap.text for gap in gaps if not gap.excused]
    notes += [f"{gap.text} (explained by lost data or a count)" for gap in gaps if gap.excused]
    orders, doubles = _check_orders(chain, replays)
    return Audit(faults + doubles, notes, [_totals(each) for each in replays.values()], orders)


def _replay(chain: Chain, store: int) -> Replay:
    """Each page of stock is compared at the very entry where the store wrote that page."""
    found = (entry.record for entry in chain.ledger(store, tag_of(Returned)))
    replay = Replay(store, [each.sale for each in found if isinstance(each, Returned)])
    pages = list(chain.stock_pages(store))
    entries = chain.ledger(store)
    for page in pages:
        while replay.position < page.position and (entry := next(entries, None)):
            replay.apply(entry)
        if page is pages[0]:
            replay.expect_listed(pages)
        replay.compare(page)
    return replay


def _check_orders(chain: Chain, replays: dict[int, Replay]) -> tuple[int, list[str]]:
    """Sorts hashes to find orders that may be filled twice, then rereads to be sure of those."""
    import numpy

    splits: defaultdict[tuple[str, str, int], dict[int, list[Reservation]]] = defaultdict(dict)
    for store, replay in replays.items():
        for part in replay.fills.parts:
            assert part.plan
            splits[part.channel, part.order, part.plan.id].setdefault(store, []).append(part)
    faults = list(_overfilled(splits.values()))
    orders, suspects = 0, set[int]()
    channels = {channel for each in replays.values() for channel in each.fills.hashes}
    for channel in channels | {channel for channel, _, _ in splits}:
        whole = [each.fills.hashes[channel] for each in replays.values()]
        split = [hash(order) for its_channel, order, _ in splits if its_channel == channel]
        hashes = numpy.concatenate([numpy.asarray(each, numpy.int64) for each in (*whole, split)])
        hashes.sort()
        orders += len(hashes)
        suspects.update(hashes[1:][hashes[1:] == hashes[:-1]][:MAX_FAULTS].tolist())
    if not suspects:
        return orders, faults
    places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for (channel, order, _), parts in splits.items():
        places[channel, order].append(f"split over stores {', '.join(map(str, parts))}")
    for store, replay in replays.items():
        for name in _fills_among(chain, replay, suspects):
            places[name].append(f"at store {store}")
    return orders, faults + [
        f"order {order} of channel {channel} is filled twice: {' and '.join(where)}"
        for (channel, order), where in places.items()
        if len(where) > 1
    ]


def _fills_among(chain: Chain, first: Replay, suspects: set[int]) -> list[tuple[str, str]]:
    again = Replay(first.store, wanted=suspects)
    for entry in takewhile(lambda each: each.position <= first.position, chain.ledger(first.store)):
        again.apply(entry)
    again.finish()
    return again.fills.named


def _overfilled(splits: Collection[dict[int, list[Reservation]]]) -> Iterator[str]:
    for by_store in splits:
        parts = [part for each in by_store.values() for part in each]
        filled: Units = Counter()
        for part in parts:
            filled.update(part.lines if part.status is Status.RESERVED else part.handed)
        assert parts[0].plan
        if filled - Counter(parts[0].plan.lines):
            yield (
                f"order {parts[0].order} of channel {parts[0].channel} is filled twice: its parts "
                f"at stores {', '.join(map(str, by_store))} add up to more than it asked for"
            )


def _totals(replay: Replay) -> Totals:
    sent = [each for each in replay.transfers.values() if each.source == replay.store]
    return Totals(
        store=replay.store,
        entries=replay.position,
        products=len(replay.on_hand),
        orders=sum(map(len, replay.fills.hashes.values())) + len(replay.fills.parts),
        on_hand=replay.on_hand.total(),
        reserved=replay.reserved.total(),
        damaged=replay.damaged.total(),
        in_transit=sum(sum(each.in_transit.values()) for each in sent),
    )
