"""What the checker knows of stores and orders."""

from collections import Counter
from dataclasses import dataclass, field
from math import inf

from tiendas.model.values import Status, Token
from tiendas.protocol.commands import Count, Outcome, Receive

Key = tuple[Token, int]
Goods = Counter[str]
Happening = tuple[str, dict[str, int], str | None]  # an event's kind, lines and tracking

WAITING = (Status.HELD, Status.RESERVED)
OPEN = (*WAITING, Status.UNKNOWN)


@dataclass
class Hold:
    """A reservation, as one store's disk has it."""

    channel: str
    order: str
    lines: Goods
    handed: Goods
    short: Goods
    status: Status
    expires_at: float  # by the world's time, which no clock's jump changes
    ship: bool
    ready: bool
    sequence: int

    @property
    def is_timed(self) -> bool:
        return self.status is Status.HELD or (self.status is Status.RESERVED and not self.ship)


@dataclass
class Shelves:
    """What one store's disk must say. It goes back in time when a backup is restored."""

    on_hand: Goods = field(default_factory=Counter)
    safety: dict[str, int] = field(default_factory=dict)
    owed: Goods = field(default_factory=Counter)
    moved: Goods = field(default_factory=Counter)  # all that came and went, but for counts
    counted_at: dict[str, float] = field(default_factory=dict)
    holds: dict[Key, Hold] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by ref
    sales: dict[str, Goods] = field(default_factory=dict)
    returned: dict[object, Goods] = field(default_factory=dict)  # by sale
    dated: list[tuple[float, Goods]] = field(default_factory=list)  # deliveries, and when they came
    staged: dict[str, list[tuple[str, Receive | Count]]] = field(default_factory=dict)  # by upload
    accepted: set[str] = field(default_factory=set)
    credited: set[str] = field(default_factory=set)  # the refs of returns
    transfers: dict[str, Goods] = field(default_factory=dict)  # what each has moved here
    came_back_at: list[float] = field(default_factory=list)  # each time that it learnt of a loss
    doubted_at: float | None = None  # the latest that lost counter work, until somebody vouches

    def is_uncounted(self, product: str) -> bool:
        return self.doubted_at is not None and self.counted_at.get(product, -inf) < self.doubted_at

    def move_late(self, changes: dict[str, int], before: float, *, whole: bool = False) -> None:
        """What happened before that time, unless a count has seen it or the books lack it."""
        for product, change in changes.items():
            if self.counted_at.get(product, -inf) < before:
                moved = max(change, -self.on_hand[product])
                self.on_hand[product] += moved
                self.moved[product] += change if whole else moved
                self.dated.append((before, Counter({product: change if whole else moved})))

    def move(self, lines: dict[str, int], sign: int) -> None:
        for product, units in lines.items():
            self.on_hand[product] += sign * units
            self.moved[product] += sign * units

    def free(self, product: str) -> int:
        return self.on_hand[product] - self.owed[product]

    def free_online(self, product: str) -> int:
        return self.free(product) - self.safety.get(product, 0)


@dataclass
class StoryPart:
    """What a store really set aside for an order and handed over. No disk can undo it."""

    store: int
    attempt: object  # the parts of one split have the same
    whole: Goods  # the order's lines
    lines: Goods
    handed: Goods = field(default_factory=Counter)
    is_waiting: bool = False
    closed_at: float = inf
    lost_its_disk: bool = False
    was_of_a_whole: bool = False  # before another part was lost with its store and the journal
    awaits_replay: bool = False  # its store came back complete, perhaps without the web's last word
    earlier_lines: list[tuple[float, Goods]] = field(default_factory=list)  # each with its end
    happenings: list[Happening] = field(default_factory=list)  # that its shop must hear of


@dataclass
class Story:
    """One order of one channel."""

    shares: dict[Key, StoryPart] = field(default_factory=dict)
    baskets: list[Goods] = field(default_factory=list)  # all that was asked for under its id
    allowed: set[int] = field(default_factory=set)  # stores
    may_split: bool = False
    may_be_collected: bool = False  # or else it was only ever to be shipped
    amendments: list[dict[str, int]] = field(default_factory=list)  # asked for, and not answered
    least_free: dict[int, dict[str, int]] = field(default_factory=dict)  # whenever it was asked
    promised_at: float = inf  # when a caller was first told that it was held or reserved
    final: Status | None = None  # as a caller was told
    final_at: float = inf
    rests_on_its_store: bool = False  # a power cut took the journal's note of the sale

    @property
    def handed(self) -> Goods:
        return sum((share.handed for share in self.shares.values()), Counter())

    @property
    def standing(self) -> list[StoryPart]:
        """The shares that take up units."""
        return [share for share in self.shares.values() if share.is_waiting or share.handed]

    @property
    def whole_attempts(self) -> list[list[StoryPart]]:
        attempts: dict[object, list[StoryPart]] = {}
        for share in self.shares.values():
            attempts.setdefault(share.attempt, []).append(share)
        return [
            shares
            for shares in attempts.values()
            if sum((share.lines for share in shares), Counter()) == shares[0].whole
        ]
