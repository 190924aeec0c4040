"""Before a store opens: it asks the others what they know of it, and catches up with its copy."""

from math import inf

from tiendas.copies.places import Place, lacks_a_boot, lacks_answers, next_era
from tiendas.model.errors import Refused
from tiendas.protocol.copies import Known, Sighting
from tiendas.protocol.following import CopyPage, LedgerOf, News
from tiendas.protocol.peers import Peer
from tiendas.stock.books import Books
from tiendas.store.copy_pages import Pages
from tiendas.store.durable_stock import Comeback
from tiendas.transport.follower import Follower

ASK_S = 1.0
ASK_AGAIN_S = 0.3
CATCH_UP_SILENCE_S = 5.0


class NoDatabase(Refused):
    pass


class StartCheck:
    def __init__(self, store: int, pages: Pages, boot: int) -> None:
        self.absent: set[int] = set()  # known not to be running, so not waited for
        self.answers: dict[int, Known] = {}
        self.caught_up_from: int | None = None
        self.is_over = False
        self.deadline = -inf
        self._store = store
        self._pages = pages
        self._boot = boot
        self._is_backup = pages.database.is_backup
        self._said_complete = pages.database.is_complete
        self._ask_at, self._give_up_at = -inf, inf
        self._follower: Follower | None = None

    def take(self, sender: Peer, message: object, now: float) -> None:
        if isinstance(message, Known) and message.boot == self._boot:
            self.answers[sender] = message
        elif isinstance(message, News) and self._follower and self._follower.owns(message):
            self._give_up_at = now + CATCH_UP_SILENCE_S
            for news in self._follower.take(message, now):
                if isinstance(news.page, CopyPage):
                    self._pages.add(news.page, Place.of(news.through))
                if not news.more:  # it is whole, or of another branch
                    self._give_up_at = now

    def due(self, others: list[int], books: Books, now: float) -> list[tuple[Peer, object]]:
        sends: list[tuple[Peer, object]] = []
        unheard = [store for store in others if store not in self.answers]
        if self._give_up_at == inf:
            self._give_up_at = now + ASK_S
        if self._follower is None and (now >= self._give_up_at or self.absent.issuperset(unheard)):
            self._catch_up(books, now)
        if now >= self._give_up_at:
            self._pages.finish()
            self.is_over = True
        elif self._follower and self.caught_up_from is not None:
            if follow := self._follower.due(now):
                sends.append((self.caught_up_from, follow))
            self._ask_at = self._follower.deadline
        elif now >= self._ask_at:
            self._ask_at = now + ASK_AGAIN_S
            sends += [(store, Sighting(self._boot)) for store in unheard]
        self.deadline = min(self._ask_at, self._give_up_at)
        return sends

    def verdict(self, books: Books, *, has_forgotten: bool) -> Comeback | None:
        """How the store comes back, if it has been away. `books` are those after catching up."""
        answers = self.answers.values()
        is_lacking = any(lacks_answers(books, self._pages, each) for each in answers)
        if not self._said_complete:
            is_lacking |= self._is_backup or any(lacks_a_boot(books, each) for each in answers)
        is_lacking |= has_forgotten
        if is_lacking or self._is_backup or self.caught_up_from is not None:
            return Comeback(next_era(books, *answers), complete=not is_lacking)
        return None

    def _catch_up(self, books: Books, now: float) -> None:
        head, self._give_up_at = self._pages.head(), now
        knowing = [store for store, known in self.answers.items() if known.seen or known.copy]
        if knowing and not head.position and not self._is_backup:
            raise NoDatabase(no_database(self._store, f"store {knowing[0]} knows it"))
        ahead = {
            store: copy.rank
            for store, known in self.answers.items()
            if (copy := known.copy)
            and copy.era >= books.doubted_era
            and not head.covers(Place.at(copy))
        }
        if ahead:
            self.caught_up_from = max(ahead, key=ahead.__getitem__)
            self._pages.begin()  # so that a crash from here on cannot pass for a sound ledger
            self._follower = Follower(LedgerOf(self._store), tuple(head), self._boot >> 2)
            self._give_up_at = now + CATCH_UP_SILENCE_S


def no_database(store: int, evidence: str) -> str:
    return (
        f"store {store} has no database here, and {evidence}, so it will not start from its "
        "opening stock again. If its disk is not mounted, mount it. If the data is lost, run "
        f"`tiendas restore --id {store}`. To start the whole chain over, run `tiendas reset` on "
        "every machine"
    )
