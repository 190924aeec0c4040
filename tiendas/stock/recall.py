"""After a loss, a store reads back from the others the transfers and returns that they know."""

from collections.abc import Iterable
from math import inf

from msgspec.structs import replace

from tiendas.model.records import Credit, Credited, Note, Recalled, Returned, Shipment, Shipped
from tiendas.model.values import tag_of
from tiendas.protocol.recall import Recall, Recollection
from tiendas.stock.ledger import THE_STORE, Ledger
from tiendas.stock.losses import IDLE_S, Losses
from tiendas.stock.notes import Notes

ASK_AGAIN_S = 1.0


class Recalls:
    def __init__(self, store: int, ledger: Ledger, losses: Losses, notes: Notes) -> None:
        self._store = store
        self._ledger = ledger
        self._books = ledger.books
        self._losses = losses
        self._notes = notes
        self._others: frozenset[int] = frozenset()
        self._asking: dict[int, tuple[Recall, float]] = {}  # with when it is next sent

    @property
    def deadline(self) -> float:
        return min([due_at for _, due_at in self._asking.values()], default=inf)

    def set_others(self, stores: Iterable[int]) -> None:
        self._others, self._asking = frozenset(stores), {}

    def due(self) -> list[tuple[int, object]]:
        if not self._books.losses:
            return []
        loss, now = self._books.losses[-1], self._ledger.now
        sends: list[tuple[int, object]] = []
        for store in sorted(self._others - self._books.recalled):
            recall, due_at = self._asking.get(store, (None, -inf))
            if recall is None or recall.loss != loss.id:
                within_s = now.utc - self._losses.ended_at(loss) + IDLE_S
                recall, due_at = Recall(loss.id, "transfers", 0, within_s), -inf
            if due_at <= now.steady:
                self._asking[store] = recall, now.steady + ASK_AGAIN_S
                sends.append((store, recall))
        return sends

    def answer(self, asker: int, recall: Recall) -> Recollection:
        needle = tag_of(Shipped if recall.about == "transfers" else Credit)
        entries, through = self._ledger.archive.page(recall.after, needle)
        transfers, notes, returns = {}, [], []
        for entry in entries:
            match entry.record:
                case Shipped(transfer=it) if asker in (it.source, it.target):
                    transfers[it.id] = it
                case Note(to=to, news=Credit()) as note if to == asker:
                    notes.append(note)
                case Credited(credit=credit) if credit.seller == asker:
                    returns.append(credit)
        channels = self._losses.in_use_since(self._ledger.now.utc - recall.within_s)
        after = through if recall.after < through < self._books.position else None
        return Recollection(recall, after, channels, [*transfers.values()], notes, returns)

    def take(self, store: int, page: Recollection) -> None:
        asked = page.asked
        if self._asking.get(store, (None,))[0] != asked or asked.loss != self._books.loss_id:
            return
        self._losses.wait_for(page.channels)
        for transfer in page.transfers:
            self._notes.act_on(Shipment(transfer), recalled=True)
        for note in page.notes:
            if isinstance(news := note.news, Credit):
                earlier = replace(news, stamp=self._losses.dated(news.stamp))
                self._notes.take(replace(note, news=earlier))
        for credit in page.returns:
            self._use_up(credit, store)
        if page.next is not None:
            self._asking[store] = replace(asked, after=page.next), -inf
        elif asked.about == "transfers":
            self._asking[store] = replace(asked, about="returns", after=0), -inf
        else:
            del self._asking[store]
            self._ledger.write(THE_STORE, Recalled(store))

    def _use_up(self, credit: Credit, store: int) -> None:
        """So that goods which came back at another store cannot come back again."""
        past = self._ledger.about(credit.sale)
        if not any(
            isinstance(e.record, Returned) and e.stamp.ref == credit.stamp.ref for e in past
        ):
            stamp = self._losses.forgotten(credit.stamp)
            self._ledger.write(stamp, Returned(credit.sale, credit.lines, store, credit.draws))
