"""A channel's journal. Whoever changes it calls `lock`, reads what stands, and only then writes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.msgpack import Decoder
from xxhash import xxh3_64_intdigest

from ecommerce.journal import states
from ecommerce.journal.index import HashRun, Index
from ecommerce.journal.records import Decision, OrderState, Standing
from ecommerce.journal.sql import Sql
from ecommerce.journal.states import NewEvent
from ecommerce.model import Event
from tiendas.model.limits import MAX_TEXT_CHARS
from tiendas.model.packing import pack, unpack
from tiendas.model.tenure import Incarnation
from tiendas.model.values import Reservation, Status
from tiendas.protocol.messages import Reply

CACHED_LINES = 60_000
A_PERSON = -1  # whom an `unknown` order waits for

_ids, _decisions, _states = Decoder(list[str]), Decoder(Decision), Decoder(OrderState)
_runs, _events = Decoder(bytes), Decoder(Event)
_standings, _texts = Decoder(Standing), Decoder(str)
_incarnations = Decoder(Incarnation)


class _Unpacked(NamedTuple):
    decision: Decision
    slots: dict[str, int]


class Journal:
    def __init__(self, sql: Sql, fresh_id: int) -> None:
        """`fresh_id` must be random. It is used if the journal is new."""
        self._sql = sql
        self._locked = self._synced = self._caught_up = False
        self._index = Index()
        self._cache: dict[int, _Unpacked] = {}
        self._cached_lines = 0
        if self.memo("id") is None:
            self.lock()
            self.set_memo("id", self.memo("id") or str(fresh_id))
            self.commit()
        self.id = int(self.memo("id") or 0)
        home, file = sql.whereabouts()
        self.home, self.file = home[-MAX_TEXT_CHARS:], xxh3_64_intdigest(file.encode()) // 8 + 1
        self._catch_up()  # so that the first order does not wait for a long history
        self.commit()

    def lock(self, *, synced: bool = True) -> None:
        """Holds off other processes until `commit`. What a store can tell again needs no sync."""
        if self._locked and synced and not self._synced:
            self.commit()
        if not self._locked:
            self._sql.begin(synced=synced)
            self._locked, self._synced, self._caught_up = True, synced, False

    def commit(self) -> None:
        if self._locked:
            self._sql.commit()
        self._locked = self._caught_up = False

    # Orders

    @property
    def last_decision(self) -> int:
        self._catch_up()
        return self._index.through

    def find(self, ids: list[str], since: int = 0) -> dict[int, OrderState]:
        """The known orders, by index. Those last decided by number `since` may be left out."""
        self._catch_up()
        by_decision: defaultdict[int, list[int]] = defaultdict(list)
        decisions_left = self._index.candidates(ids, since)
        found: dict[int, OrderState] = {}
        while decisions_left:  # it goes round again only if two ids have the same hash
            by_decision.clear()
            for index, numbers in decisions_left.items():
                by_decision[numbers.pop(0)].append(index)
            for number, indexes in by_decision.items():
                read = self.states_in(number, [ids[index] for index in indexes])
                found.update({index: read[ids[index]] for index in indexes if ids[index] in read})
            decisions_left = {
                index: n for index, n in decisions_left.items() if n and index not in found
            }
        return found

    def states(self, ids: Iterable[str]) -> dict[str, OrderState]:
        return {state.order: state for state in self.find(list(ids)).values()}

    def states_in(self, number: int, ids: Iterable[str] | None = None) -> dict[str, OrderState]:
        decision, slots = self._unpacked(number)
        if ids is not None:
            slots = {order: slots[order] for order in ids if order in slots}
        # In this order, since another process may write the rows and then clear `pending`.
        pending = self.is_pending(number)
        query = "SELECT slot, fate FROM fates WHERE lot = ? AND slot BETWEEN ? AND ?"
        span = min(slots.values(), default=0), max(slots.values(), default=0)
        own = dict(self._sql.rows(query, (number, *span)))
        return {
            order: unpack(_states, own[slot])
            if slot in own
            else decision.state(order, number, slot, pending=pending)
            for order, slot in slots.items()
        }

    def orders_in(self, number: int) -> Collection[str]:
        return self._unpacked(number).slots.keys()

    def decision(self, number: int) -> Decision:
        return self._unpacked(number).decision

    def ids_in(self, number: int) -> list[str]:
        return list(self._unpacked(number).slots)

    def is_pending(self, number: int) -> bool:
        return bool(self._sql.rows("SELECT 1 FROM pending WHERE lot = ?", (number,)))

    def add_decision(self, ids: list[str], decision: Decision, *, kept: bool = False) -> int:
        """The caller has seen, under the lock, that none of these orders is decided."""
        assert self._locked and self._synced
        number = self.last_decision + 1
        self._sql.write("INSERT INTO lots VALUES (?, ?, ?)", [(number, pack(ids), pack(decision))])
        if decision.store is not None and not kept:
            self._sql.write(
                "INSERT INTO pending VALUES (?, ?, ?)", [(number, decision.store, decision.at)]
            )
        self._index.add(number, ids)
        if run := self._index.fold():
            packed = pack(run.entries.tobytes())
            self._sql.write("INSERT INTO runs VALUES (?, ?)", [(run.through, packed)])
        return number

    def clear_pending(self, number: int) -> None:
        """From now on, those of its orders that have no row of their own count as kept."""
        assert self._locked
        self._sql.write("DELETE FROM pending WHERE lot = ?", [(number,)])

    def rows_in(self, number: int) -> int:
        return int(self._sql.rows("SELECT count(*) FROM fates WHERE lot = ?", (number,))[0][0])

    def save(self, changed: Iterable[OrderState]) -> None:
        assert self._locked and self._synced
        self._sql.write(
            "INSERT INTO fates VALUES (?, ?, ?, ?) ON CONFLICT (lot, slot) "
            "DO UPDATE SET waits_for = excluded.waits_for, fate = excluded.fate",
            [(state.decision, state.slot, _waits_for(state), pack(state)) for state in changed],
        )

    def pending_decisions(self) -> list[tuple[int, int, float]]:
        """The number, store and time of each decision whose store has not been heard to keep it."""
        return self._sql.rows("SELECT lot, store, at FROM pending ORDER BY lot")

    def awaited_stores(self) -> list[int]:
        query = "SELECT DISTINCT waits_for FROM fates WHERE waits_for >= 0"
        return [store for (store,) in self._sql.rows(query)]

    def waiting_for(self, store: int, most: int) -> list[str]:
        query = "SELECT fate FROM fates WHERE waits_for = ? LIMIT ?"
        return [unpack(_states, packed).order for (packed,) in self._sql.rows(query, (store, most))]

    # Incarnations

    @property
    def incarnation(self) -> Incarnation:
        packed = self._memo("incarnation")
        return Incarnation() if packed is None else unpack(_incarnations, packed)

    def begin_incarnation(self, fresh_id: int, rank: int = 0) -> None:
        """`fresh_id` must be random. Every process of the journal goes by it from now on."""
        self.lock()
        old = self.incarnation
        self.set_memo(f"end of {old.id}", str(self.last_decision))
        new = Incarnation(fresh_id, max(rank, old.rank), self.home, self.file)
        self._set_memo("incarnation", pack(new))

    def end_of(self, incarnation: int) -> int | None:
        """The last decision that was made by then. None if it is not one of this journal's."""
        if incarnation == self.incarnation.id:
            self._caught_up &= self._locked
            return self.last_decision
        end = self.memo(f"end of {incarnation}")
        return None if end is None else int(end)

    # Stores

    def credentials(self, store: int) -> tuple[Standing, Incarnation]:
        """What every question carries, in one read."""
        name, query = f"store {store}", "SELECT name, memo FROM memos WHERE name IN (?, ?)"
        found = dict(self._sql.rows(query, (name, "incarnation")))
        standing = unpack(_standings, found.pop(name)) if name in found else Standing()
        return standing, unpack(_incarnations, found["incarnation"]) if found else Incarnation()

    def standing(self, store: int) -> Standing:
        packed = self._memo(f"store {store}")
        return Standing() if packed is None else unpack(_standings, packed)

    def set_standing(self, store: int, standing: Standing) -> None:
        self._set_memo(f"store {store}", pack(standing))

    def rely_on(self, store: int, reply: Reply) -> bool:
        """Notes how far the store's ledger went. False for a reply from before a reconciliation."""
        standing = self.standing(store)
        if standing.generation != reply.generation:
            return False
        if standing.mark is None or standing.mark.position < reply.mark.position:
            standing.mark = reply.mark
            self.set_standing(store, standing)
        return True

    def take_reports(
        self, store: int, reply: Reply, reports: list[Reservation], utc: float
    ) -> bool:
        self.lock()
        if not self.rely_on(store, reply):
            return False
        known = self.states({report.order: None for report in reports})
        changed = {}
        for report in reports:
            state = known.get(report.order)
            if state and (part := states.part_of(state, store, report)):
                before = part.status, part.version
                news = states.take_report(state, part, report, reply.generation, utc - reply.at)
                self._add_events(state, news, utc)
                if before != (part.status, part.version):
                    changed[state.order] = state
        self.save(changed.values())
        return True

    def impose(self, ids: Iterable[str], store: int, status: Status, utc: float) -> None:
        """Sets the status of these orders' open parts at a store that cannot speak for them."""
        self.lock()
        for state in self.states(ids).values():
            for part in state.parts:
                if part.store == store:
                    self._add_events(state, states.impose(state, part, status), utc)
                    self.save([state])

    # Events and memos

    def events(self, after: int, most: int) -> list[Event]:
        query = "SELECT event FROM events WHERE number > ? ORDER BY number LIMIT ?"
        return [unpack(_events, packed) for (packed,) in self._sql.rows(query, (after, most))]

    @property
    def last_event(self) -> int:
        return self._sql.rows("SELECT max(number) FROM events")[0][0] or 0

    def memo(self, name: str) -> str | None:
        packed = self._memo(name)
        return None if packed is None else unpack(_texts, packed)

    def set_memo(self, name: str, text: str) -> None:
        self._set_memo(name, pack(text))

    def _memo(self, name: str) -> bytes | None:
        rows = self._sql.rows("SELECT memo FROM memos WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def _set_memo(self, name: str, packed: bytes) -> None:
        assert self._locked
        upsert = "INSERT INTO memos VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET memo = "
        self._sql.write(upsert + "excluded.memo", [(name, packed)])

    def _add_events(self, state: OrderState, news: list[NewEvent], utc: float) -> None:
        for kind, store, lines, tracking in news:
            about = state.order, states.status_as_heard(state), store, lines
            # Tied to the clock, so that a cursor from a lost journal skips nothing in the next.
            cursor = max(self.last_event + 1, int(utc * 1000))
            event = Event(cursor, kind, *about, datetime.fromtimestamp(utc, UTC), tracking)
            self._sql.write("INSERT INTO events VALUES (?, ?)", [(event.cursor, pack(event))])

    def _catch_up(self) -> None:
        """Learns the ids that other processes have added."""
        if self._caught_up:
            return
        self._caught_up = True
        index, rows = self._index, self._sql.rows
        if (rows("SELECT max(number) FROM lots")[0][0] or 0) == index.through:
            return
        query = "SELECT through, run FROM runs WHERE through > ? ORDER BY through"
        if runs := list(self._read_runs(rows(query, (index.runs_through,)))):
            index.add_runs(runs)
        query = "SELECT number, ids FROM lots WHERE number > ? ORDER BY number"
        for number, packed in rows(query, (index.through,)):
            index.add(number, unpack(_ids, packed))

    @staticmethod
    def _read_runs(rows: list[tuple[int, bytes]]) -> Iterator[HashRun]:
        rows.reverse()
        while rows:  # popped, so that each is freed once it is unpacked
            through, packed = rows.pop()
            yield HashRun.from_bytes(through, unpack(_runs, packed))

    def _unpacked(self, number: int) -> _Unpacked:
        if (unpacked := self._cache.pop(number, None)) is None:
            ((ids, decision),) = self._sql.rows(
                "SELECT ids, lot FROM lots WHERE number = ?", (number,)
            )
            slots = {order: slot for slot, order in enumerate(unpack(_ids, ids))}
            unpacked = _Unpacked(unpack(_decisions, decision), slots)
            self._cached_lines += _weight(unpacked)
            while self._cache and self._cached_lines > CACHED_LINES:
                self._cached_lines -= _weight(self._cache.pop(next(iter(self._cache))))
        self._cache[number] = unpacked
        return unpacked


def _weight(unpacked: _Unpacked) -> int:
    return 10 + unpacked.decision.baskets.lines


def _waits_for(state: OrderState) -> int | None:
    for part in state.parts:
        if states.is_unanswered(state, part):
            return part.store
    return A_PERSON if any(part.status is Status.UNKNOWN for part in state.parts) else None
