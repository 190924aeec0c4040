"""Promise 7: what a store answers is on a second disk, unless it says that it is not."""

from functools import partial

from killer.simulator.store import SimulatedStore
from killer.simulator.topology import Plugin, Topology
from killer.simulator.world import Promise, Script, Violation
from tiendas.protocol.commands import Answer, Command, Describe
from tiendas.stock.stockroom import Request, Step
from tiendas.store.database import Database

MENDED_S = 2.5  # a heartbeat has shown any lost page by then
REJOIN_S = 20.0  # for a store to find its holder again, once the faults have stopped
_ROWS = "SELECT * FROM ledger ORDER BY position", "SELECT ref, receipt FROM receipts ORDER BY ref"


class CopyCheck(Plugin):
    def __init__(self, topology: Topology) -> None:
        super().__init__(topology)
        self._refs: dict[tuple[int, int], str] = {}  # of each write, by its store and number
        self._says_copied: dict[int, bool] = {}
        self._is_calm = False
        for store in topology.stores:
            store.observers.append(self._observe)
            store.listeners.append(partial(self._hear, store))

    def settle(self) -> Script[None]:
        stores = self.topology.stores

        def are_copied() -> bool:
            return all(store.is_open and self._says_copied[store.id] for store in stores)

        yield max(0.0, self.topology.storm_s + MENDED_S - self.world.now)
        yield from self.world.until(are_copied, REJOIN_S, "every store was copied")
        self._is_calm = True
        for store in stores:
            yield from store.ask(Describe(), f"last word of store {store.id}")

    def verify(self) -> None:
        for store in self.topology.stores:
            rows = [store.stock.database.sql.execute(query).fetchall() for query in _ROWS]
            if not any(
                rows == [copy.sql.execute(query).fetchall() for query in _ROWS]
                for copy in self._copies(store)
            ):
                raise Violation(Promise.COPIED, f"no copy equals {store.name}'s ledger", store.name)

    def _observe(self, store: SimulatedStore, requests: list[Request], step: Step) -> None:
        self._says_copied[store.id] = bool(step.copy and step.copy.copied)
        asked = [each for _, each in requests if isinstance(each, Command)]
        for command, (_, answer) in zip(asked, step.answers, strict=True):
            if answer.replayed or command.stamp.ref in step.writes.receipts:
                self._refs[store.id, command.number] = command.stamp.ref
        if store.router.is_cut and len(step.released) < len(asked):
            raise Violation(Promise.TRADING, f"{store.name} is cut, and waits", store.name)

    def _hear(self, store: SimulatedStore, answer: Answer) -> None:
        if (ref := self._refs.pop((store.id, answer.number), None)) is None:
            return
        is_copied = any(copy.receipt(ref) for copy in self._copies(store))
        self.world.counts[f"copies.answered_{'with' if is_copied else 'without'}_a_copy"] += 1
        # A holder that has lost its disk may have had it, and the store cannot know yet.
        is_excused = any(other.disks for other in self.topology.stores if other is not store)
        if not is_copied and (self._is_calm or (self._says_copied[store.id] and not is_excused)):
            raise Violation(
                Promise.COPIED, f"{store.name} answered {ref} before its copy had it", ref
            )

    def _copies(self, store: SimulatedStore) -> list[Database]:
        holders = [*self.topology.stores, *self.topology.spares]
        return [copy for holder in holders if (copy := holder.copy_of(store.id))]
