"""What the answers at one store's side door mean for its shelves, and whether they are right."""

from collections import Counter
from math import inf
from typing import NamedTuple

from killer.simulator.checker.model import Goods, Shelves
from killer.simulator.checker.names import has_alias, products_of, stock_of
from killer.simulator.store import SimulatedStore
from killer.simulator.world import Promise, Violation
from tiendas.model.values import Status
from tiendas.protocol import commands
from tiendas.protocol.commands import Answer, Command, Failure, Sale, SaleStatus
from tiendas.protocol.messages import OrderBatch

LOCK_S = 10.0  # as promised


class Counting(NamedTuple):
    """The moment at which a shelf was counted."""

    at: float
    moved: int  # of that product until then
    dated: int  # how many dated deliveries had been entered


class CounterCheck:
    def __init__(self, store: SimulatedStore, credits: dict[str, tuple[int, Goods]]) -> None:
        self.shelves = Shelves()
        self.countings: dict[str, dict[str, Counting]] = {}  # by ref and product
        self.arrivals: dict[str, float] = {}  # of dated deliveries, by ref
        self._store = store
        self._credits = credits  # by ref: the store that took a return in, and what is fit to sell
        self._ordered_at: dict[str, float] = {}
        self._fresh: dict[str, tuple[commands.Action, commands.Outcome]] = {}
        self._refused: list[tuple[commands.Action, str]] = []

    def begin(self, asked: list[Command], answers: list[Answer], orders: list[OrderBatch]) -> None:
        """Takes in a step's commands. Each acts when its first ledger entry is met."""
        world, outcomes = self._store.world, self.shelves.outcomes
        for order in orders:
            self._ordered_at |= {
                key: world.now for lines in order.baskets for key in stock_of(lines)
            }
        if [each.number for each in asked] != [each.number for each in answers]:
            raise self._broken(Promise.TRADING, "left a command unanswered")
        for command, answer in zip(asked, answers, strict=True):
            action, ref, outcome = command.action, command.stamp.ref, answer.outcome
            if ref in outcomes:
                world.counts["counter.repeated"] += 1
                if not answer.replayed or outcome != outcomes[ref]:
                    raise self._broken(Promise.DURABLE, f"forgot its answer to {ref}")
            elif isinstance(outcome, Failure):
                world.counts["counter.refused"] += 1
                self._refused += [(action, ref)] * (len(asked) == 1)
            elif ref:
                world.counts[f"counter.{_kind(action, outcome)}"] += 1
                world.counts["counter.while_cut"] += self._store.router.is_cut
                outcomes[ref], self._fresh[ref] = outcome, (action, outcome)

    def end(self, least_free: dict[str, int]) -> None:
        for ref, (action, outcome) in list(self._fresh.items()):
            # The store may not have heard yet of a product that only others have had.
            unheard = outcome.unknown if isinstance(outcome, Sale) else []
            is_excused = unheard and all(least_free.get(name, 0) <= 0 for name in unheard)
            if isinstance(action, commands.Sell) and not _is_sold(outcome) and not is_excused:
                self._check_no_sale(action, least_free, ref)
            self.act(ref)
        while self._refused:
            action, ref = self._refused.pop()
            if isinstance(action, commands.Pickup) and self._is_collectable(action):
                raise self._broken(Promise.TRADING, f"refused the pickup of {action.order} ({ref})")

    def act(self, ref: str) -> None:
        shelves, waiting = self.shelves, list(self._fresh)
        # A description that changed nothing has no entry to be met by, and still keeps its turn.
        for earlier in waiting[: waiting.index(ref)] if ref in waiting else ():
            if isinstance(self._fresh[earlier][0], commands.Describe):
                self.act(earlier)
        match self._fresh.pop(ref, None):
            case commands.Sell() as sale, Sale(status=SaleStatus.SOLD):
                if sale.override:
                    shelves.on_hand.update(Counter(sale.lines) - shelves.on_hand)
                else:
                    self._check_free(stock_of(sale.lines), ref)
                shelves.move(stock_of(sale.lines), -1)
                shelves.sales[ref] = Counter(sale.lines)
            case commands.SendTransfer(lines=lines), _:
                self._check_free(lines, ref)
                shelves.move(lines, -1)
            case commands.ReceiveTransfer(received=received), _:
                shelves.move(received or {}, 1)
            case commands.Receive() | commands.Count() as sheet, _:
                self._book(sheet, ref)
            case commands.Stage(upload=upload, part=part), _:
                shelves.staged.setdefault(upload, []).append((ref, part))
            case commands.Book(upload=upload), _:
                shelves.accepted.add(upload)
            case commands.WriteOff(lines=lines, damaged=False), _:
                shelves.move(lines, -1)
            case commands.ReturnUnreceipted(lines=lines, damaged=False), _:
                shelves.move(lines, 1)
            case commands.Vouch(), _:
                shelves.doubted_at = None
            case commands.Describe(safety=safety), _:
                shelves.safety.update(safety)
            case commands.Return() as action, commands.ReturnTaken(lines=lines):
                self._take_back(action, Counter(lines), ref)

    def credit(self, ref: str, before: float | None) -> None:
        """Returned goods are on this store's books from now on."""
        store, fit = self._credits.get(ref, (None, Counter()))
        if store != self._store.id or ref in self.shelves.credited:
            raise self._broken(Promise.ONE_OWNER, f"took in again the goods of {ref}")
        self.shelves.credited.add(ref)
        if before is None:
            self.shelves.move(fit, 1)
        else:
            self.shelves.move_late(fit, before)

    def book_part(self, upload: str) -> None:
        if upload not in self.shelves.accepted:
            raise self._broken(Promise.DURABLE, f"booked a part of {upload}, which it never took")
        ref, part = self.shelves.staged[upload].pop(0)
        self._book(part, ref)
        if not self.shelves.staged[upload]:
            self.shelves.accepted.remove(upload)

    def _book(self, sheet: commands.Receive | commands.Count, ref: str) -> None:
        shelves = self.shelves
        if isinstance(sheet, commands.Count):
            for product, units in sheet.counted.items():
                self._count(product, units, self.countings[ref][product])
        elif (at := self.arrivals.get(ref)) is None:
            shelves.move(sheet.lines, 1)
        else:
            unseen = {k: n for k, n in sheet.lines.items() if shelves.counted_at.get(k, -inf) <= at}
            self._store.world.counts["counter.delivery_in_a_count"] += unseen != sheet.lines
            shelves.move(unseen, 1)
            shelves.dated.append((at, Counter(unseen)))

    def _count(self, product: str, units: int, when: Counting) -> None:
        shelves = self.shelves
        if when.at >= shelves.counted_at.get(product, -inf):
            seen = sum(lines[product] for at, lines in shelves.dated[when.dated :] if at <= when.at)
            shelves.on_hand[product] = max(0, units + shelves.moved[product] - when.moved - seen)
            shelves.counted_at[product] = when.at

    def _take_back(self, action: commands.Return, lines: Goods, ref: str) -> None:
        shelves, sale = self.shelves, action.sale
        if isinstance(sale, str):
            sold = shelves.sales.get(sale, Counter())
        else:
            sold = shelves.holds[sale].handed if sale in shelves.holds else Counter()
        shelves.returned[sale] = shelves.returned.get(sale, Counter()) + lines
        if shelves.returned[sale] - products_of(sold):
            raise self._broken(Promise.ONE_OWNER, f"took back more than it sold ({ref})")
        self._credits[ref] = action.store, Counter() if action.damaged else stock_of(lines)

    def _check_free(self, lines: dict[str, int], ref: str) -> None:
        if any(self.shelves.free(product) < units for product, units in lines.items()):
            raise self._broken(Promise.ONE_OWNER, f"gave away units that are not free ({ref})")

    def _check_no_sale(self, sale: commands.Sell, least_free: dict[str, int], ref: str) -> None:
        locks_since = self._store.world.now - LOCK_S
        if has_alias(sale.lines):
            return
        if sale.override or all(
            least_free[product] >= units and self._ordered_at.get(product, -inf) < locks_since
            for product, units in sale.lines.items()
        ):
            raise self._broken(Promise.TRADING, f"would not sell what it has ({ref})")

    def _is_collectable(self, pickup: commands.Pickup) -> bool:
        return any(
            (hold.channel, hold.order) == (pickup.channel, pickup.order)
            and hold.status is Status.RESERVED
            and not hold.short
            and hold.ship == isinstance(pickup, commands.Ship)
            and not Counter(pickup.only) - (hold.lines - hold.handed)
            for hold in self.shelves.holds.values()
        )

    def _broken(self, promise: Promise, what: str) -> Violation:
        return Violation(promise, f"{self._store.name} {what}", self._store.name)


def _is_sold(outcome: commands.Outcome) -> bool:
    return isinstance(outcome, Sale) and outcome.status is SaleStatus.SOLD


def _kind(action: commands.Action, outcome: commands.Outcome) -> str:
    match action, outcome:
        case commands.Sell(override=True), _:
            return "override"
        case _, Sale(status=status):
            return status
        case commands.Ship(), _:
            return "ship"
        case commands.Pickup(only=only), _:
            return "partial_pickup" if only else "pickup"
    return "".join(f"_{c.lower()}" if c.isupper() else c for c in type(action).__name__)[1:]
