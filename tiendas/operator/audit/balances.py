"""Checks that what one store says of a transfer or a return, the other store says too."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tiendas.model.lines import in_full
from tiendas.model.records import Credit, Shipment
from tiendas.model.values import Transfer
from tiendas.operator.audit.replay import Replay, Units


class Gap(NamedTuple):
    text: str
    excused: bool  # by a loss of data that is on record, or by a count that has made up for it


class CrossCheck:
    """What a ledger said at one moment. Others must bear it out when they are read afterwards.

    Stores are read one after another while they trade, so two ledgers never end at the same
    instant. But every figure here only grows, and a cause is on disk before its effect.
    """

    def __init__(self, replay: Replay) -> None:
        self._store = replay.store
        self._transfers = list(replay.transfers.values())
        news = [(note.to, note.news) for note in replay.notes.values()]
        self._untold = {each.transfer.id for _, each in news if isinstance(each, Shipment)}
        self.returns_booked = replay.returns_booked.copy()
        self.returns_told = {to: units.copy() for to, units in replay.returns_allowed.items()}
        for to, each in news:
            if isinstance(each, Credit) and to in self.returns_told:
                self.returns_told[to] -= Counter(each.stock)

    def transfer_gaps(self, later: Mapping[int, Replay]) -> Iterator[Gap]:
        for mine in self._transfers:
            other = later.get(mine.target if mine.source == self._store else mine.source)
            if other is None:
                continue
            theirs = other.transfers.get(mine.id)
            if mine.source == self._store:
                text = self._against_receiver(mine, theirs)
                excused = other.lost_data
            else:
                text, excused = _against_sender(mine, theirs, later[self._store], other)
            if text:
                yield Gap(f"transfer {mine.id}: {text}", excused)

    def _against_receiver(self, mine: Transfer, theirs: Transfer | None) -> str:
        if theirs is None:
            return "" if mine.id in self._untold else f"store {mine.target} has no record of it"
        if unbooked := _arrived(mine) - _arrived(theirs):
            return f"store {mine.target} reported {in_full(unbooked)} that its ledger lacks"
        return ""


def _against_sender(
    mine: Transfer, theirs: Transfer | None, receiver: Replay, sender: Replay
) -> tuple[str, bool]:
    sent = theirs.lines if theirs else {}
    if mine.lines and mine.lines != sent:
        return (
            f"store {mine.source} did not send what store {mine.target} expects",
            sender.lost_data,
        )
    if extra := _arrived(mine) - Counter(sent):
        unchecked = receiver.unchecked.get(mine.id)
        counted = unchecked is not None and unchecked.isdisjoint(extra)
        text = f"store {mine.target} booked {in_full(extra)} more than store {mine.source} sent"
        advice = "" if counted else f"; count those products at store {mine.target}"
        return text + advice, counted or (sender.lost_data and not sent)
    return "", False


def return_gaps(
    claims: Mapping[int, CrossCheck], later: Mapping[int, Replay], all_read: bool
) -> Iterator[Gap]:
    allowed: defaultdict[int, Units] = defaultdict(Counter)
    told: defaultdict[int, Units] = defaultdict(Counter)
    for store, replay in later.items():
        for to, units in replay.returns_allowed.items():
            allowed[to].update(units)
        for to, units in claims[store].returns_told.items():
            told[to].update(units)
    for store, replay in later.items():
        if unbooked := told[store] - replay.returns_booked:
            text = f"store {store} has not booked the returns of {in_full(unbooked)}"
            yield Gap(text, replay.lost_data)
        if extra := claims[store].returns_booked - allowed[store]:
            text = f"store {store} booked returns of {in_full(extra)} that no ledger allows"
            forgetful = any(each.lost_data for each in later.values() if each is not replay)
            yield Gap(text, forgetful or not all_read)


def _arrived(transfer: Transfer) -> Units:
    return Counter(transfer.received) + Counter(transfer.damaged)
