"""The chain as an operator sees it: typed calls to its stores, with long reads paged."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Self, TypeVar

from msgspec.structs import replace

from tiendas.model.errors import BadInput, Facts, NoAnswer, ReasonCode, Refused, StorageError
from tiendas.model.ids import product_key
from tiendas.model.products import renamed
from tiendas.model.records import Entry, Stamp
from tiendas.model.values import Reservation
from tiendas.operator.side_doors import SILENCE_S, SideDoors
from tiendas.protocol import commands
from tiendas.protocol.commands import Answer, Failure, StockRow
from tiendas.protocol.products import ReadRenames, Renames
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.settings.config import Config

if TYPE_CHECKING:
    from tiendas.store.stopped import StoppedStore

T = TypeVar("T")

READINGS_AT_ONCE = 8


class Chain:
    """For one thread at a time. A store that is stopped on this machine is read from its file."""

    def __init__(self, config: Config, from_files: bool = True) -> None:
        self.config = config
        self._from_files = from_files
        self.doors = SideDoors(config)
        self._stopped: dict[int, StoppedStore | None] = {}
        self._files = ExitStack()
        self._ids: dict[int, dict[str, str]] = {}  # good until that store's next answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.doors.close()
        self._files.close()

    def statuses(self, silence_s: float = SILENCE_S) -> dict[int, StoreStatus]:
        """Of the stores that answer, all asked at once."""
        asks = {store.id: ReadStatus() for store in self.config.network.active}
        answers = self.doors.ask_each(asks, silence_s=silence_s)
        return {store: self._expect(store, each, StoreStatus) for store, each in answers.items()}

    def readable(self, *only: int | None) -> tuple[list[int], list[int]]:
        """Of these stores, or of all: those that can be read and the silent, in one wait."""
        network = self.config.network
        named = [network.store(store) for store in only if store is not None]
        stores = [each.id for each in named or network.active]
        asks = {each: ReadStatus() for each in stores if not self._is_stopped_here(each)}
        answers = self.doors.ask_each(asks)
        silent = [store for store in asks if store not in answers]
        return [store for store in stores if store not in silent], silent

    def with_ledgers(self, only: int | None = None) -> tuple[list[int], list[int]]:
        """As `readable`, with the retired stores whose ledgers are on this machine."""
        retired = [each.id for each in self.config.network.stores if each.retired]
        here = [each for each in retired if only in (None, each) and self._is_stopped_here(each)]
        stores, silent = ([], []) if only in here else self.readable(only)
        return stores + here, silent

    def ledgers_elsewhere(self) -> list[int]:
        """The retired stores that `with_ledgers` leaves out."""
        retired = [each.id for each in self.config.network.stores if each.retired]
        return [each for each in retired if not self._is_stopped_here(each)]

    def read_each(
        self, stores: Sequence[int], reading: "Callable[[Chain, int], T]"
    ) -> tuple[dict[int, T], list[int]]:
        """Does a long reading at several stores at once. Also returns those where it failed."""
        from concurrent.futures import ThreadPoolExecutor

        def read_one(store: int) -> T | None:
            with suppress(NoAnswer, StorageError), Chain(self.config, self._from_files) as own:
                return reading(own, store)
            return None

        with ThreadPoolExecutor(READINGS_AT_ONCE) as pool:
            found = dict(zip(stores, pool.map(read_one, stores), strict=True))
        read = {store: each for store, each in found.items() if each is not None}
        return read, [store for store in stores if store not in read]

    def title(self, *stores: int) -> str:
        network = self.config.network
        return ", ".join(network.store(store, retired_too=True).title for store in stores)

    def no_answer(self, stores: Sequence[int], consequence: str) -> NoAnswer:
        advice = "; ".join(filter(None, map(self.doors.wire_trouble, stores))) or (
            "Start what is down with `tiendas local ID`; `tiendas doctor` may tell more"
        )
        return NoAnswer(
            f"{self.title(*stores)} did not answer, so {consequence}. S{advice[1:]}",
            facts=Facts(stores=tuple(stores)),
        )

    def refusal(self, store: int, failure: Failure) -> Refused:
        facts = replace(failure.facts, stores=(store,))
        return Refused(f"{self.title(store)}: {failure.message}", failure.code, facts)

    def write(
        self,
        store: int,
        action: commands.Action,
        by: Stamp,
        expected: type[T],
        shown: commands.Shown = None,
    ) -> tuple[T, bool]:
        """The outcome, and whether the ref had been used for this before."""
        answer = self.doors.ask(store, action, by, shown)
        return self._expect(store, answer, expected), answer.replayed

    def read(self, store: int, question: commands.Read, expected: type[T]) -> T:
        if stopped := self._file_if_stopped(store):
            answer = Answer(0, stopped.read(question), has_renames=True)
            return self._expect(store, answer, expected)
        return self._expect(store, self.doors.ask(store, question), expected)

    def present_ids(self, store: int) -> dict[str, str]:
        """By key, for showing what that store has just answered. Most chains rename nothing."""
        if store not in self._ids:
            with suppress(NoAnswer):  # the first ids still work
                ids = self.read(store, ReadRenames(), Renames).ids
                self._ids[store] = {key: product_key(label) for key, label in ids.items()}
        return self._ids.setdefault(store, {})

    def as_shown(self, store: int, lines: dict[str, T]) -> dict[str, T]:
        return renamed(lines, self.present_ids(store))

    def is_read_from_file(self, store: int) -> bool:
        return self._file_if_stopped(store) is not None

    def stock_pages(self, store: int) -> Iterator[commands.StockPage]:
        start: int | None = 0
        while start is not None:
            page = self.read(store, commands.ReadStock(None, start), commands.StockPage)
            start = page.next
            yield page

    def stock(self, store: int, products: Sequence[str] | None = None) -> Iterator[StockRow]:
        """Every product, or those of these keys or aliases that the store knows."""
        if products is None:
            for page in self.stock_pages(store):
                yield from page.rows
        for start in range(0, len(products or ()), 2_000):
            asked = commands.ReadStock(list((products or ())[start : start + 2_000]))
            yield from self.read(store, asked, commands.StockPage).rows

    def ledger(
        self, store: int, mentioning: str = "", since_s: float | None = None, after: int = 0
    ) -> Iterator[Entry]:
        """Oldest first, up to about where the ledger ended when this began."""
        end = self.read(store, ReadStatus(), StoreStatus).position
        question = commands.ReadLedger(after, mentioning, since_s)
        while question.after < end:
            page = self.read(store, question, commands.LedgerPage)
            yield from page.entries
            if not page.more:
                return
            question = commands.ReadLedger(page.through, mentioning)

    def reservations(
        self, store: int, question: commands.ReadReservations
    ) -> Iterator[Reservation]:
        while True:
            page = self.read(store, question, commands.ReservationPage)
            yield from page.reservations
            if page.next is None:
                return
            question = replace(question, start=page.next)

    def _expect(self, store: int, answer: Answer, expected: type[T]) -> T:
        self._ids[store] = {}
        if answer.has_renames:
            del self._ids[store]
        if isinstance(answer.outcome, Failure):
            if answer.outcome.code in (ReasonCode.BAD_INPUT, ReasonCode.OVER_MAX_QUANTITY):
                raise BadInput(answer.outcome.message)
            raise self.refusal(store, answer.outcome)
        assert isinstance(answer.outcome, expected)
        return answer.outcome

    def _is_stopped_here(self, store: int) -> bool:
        # Someone who may not read the data folder can still ask the store.
        if not self._from_files or not os.access(self.config.database(store), os.R_OK):
            return False
        # Imported here so that a sale at the counter does not pay for it.
        from tiendas.store.database_lock import is_running

        return not is_running(self.config, store)

    def _file_if_stopped(self, store: int) -> "StoppedStore | None":
        if store not in self._stopped:
            self._stopped[store] = self._open_file(store) if self._is_stopped_here(store) else None
        return self._stopped[store]

    def _open_file(self, store: int) -> "StoppedStore":
        from tiendas.store.stopped import StoppedStore

        return self._files.enter_context(StoppedStore(self.config.database(store), store))
