"""Whether this journal may speak for its channel, and how it takes its place at each store."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import partial

from ecommerce.journal.journal import Journal
from ecommerce.rules.context import StepContext
from tiendas.model.tenure import Holder, Incarnation
from tiendas.protocol.messages import Claim, Greeting, Reply

BEAT_S = 2.0
PRESENT_S = 4.5  # a journal that has been silent for so long has missed two beats


class Kinship(Enum):
    """What a store's holder is to this journal."""

    SAME = auto()
    EARLIER = auto()  # this journal knows all that it did
    AHEAD = auto()  # a copy of this journal, which went further
    OTHER = auto()


def kinship(holder: Holder | None, journal: Journal) -> Kinship:
    mine = journal.incarnation
    if holder is None or holder.incarnation.rank < mine.rank:
        return Kinship.EARLIER
    if holder.journal != journal.id:
        return Kinship.OTHER
    end = journal.end_of(holder.incarnation.id)
    if end is None or holder.decision > end:
        return Kinship.AHEAD
    return Kinship.SAME if holder.incarnation.id == mine.id else Kinship.EARLIER


def is_unknown(holder: Holder | None, journal: Journal) -> bool:
    return kinship(holder, journal) in (Kinship.AHEAD, Kinship.OTHER)


def was_put_back(holder: Holder, journal: Journal) -> bool:
    """Whether this journal is an earlier state of the holder, in the holder's own place."""
    theirs = holder.incarnation
    is_there = theirs.file == journal.file or theirs.home in ("", journal.home)
    return holder.journal == journal.id and is_there


def still_answers(greeting: Greeting, journal: Journal) -> bool:
    """Whether the store has lately heard from its holder, and that is not this very file."""
    theirs = greeting.holder.incarnation if greeting.holder else Incarnation()
    is_elsewhere = theirs.file not in (0, journal.file)
    return (
        is_elsewhere and theirs.rank >= journal.incarnation.rank and greeting.silent_s < PRESENT_S
    )


def claim_after(holder: Holder | None, journal: Journal, *, rebuilding: bool = False) -> Claim:
    mine = journal.incarnation
    through = journal.end_of(holder.incarnation.id) if holder else None
    return Claim(holder, through or 0, mine, rebuilding)


def fresh_id(context: StepContext) -> int:
    return context.random.getrandbits(61) + 1


def held_by(holder: Holder, channel: str, journal: Journal) -> str:
    if holder.incarnation.home == journal.home and holder.journal != journal.id:
        return f"channel {channel!r} has had another journal than the one now at {journal.home}"
    where = f" at {home}" if (home := holder.incarnation.home) else ""
    return f"channel {channel!r} is served by another journal{where}"


class Tenure:
    def __init__(self, context: StepContext, on_reply: Callable[[int, Reply | None], None]) -> None:
        self._context = context
        self._journal = context.journal
        self._on_reply = on_reply
        self.heard: dict[int, tuple[Reply, Greeting]] = {}  # the latest from each store
        self.seated: set[int] = set()  # the stores that will do as this journal asks
        self.to_replay: set[int] = set()
        self.was_awaited_at: set[int] = set()
        self._to_claim: set[int] = set()
        self._claiming: set[int] = set()
        self._unknown: dict[int, list[Holder]] = {}  # by the store that told of them
        self._rival: Holder | None = None
        self._rival_since: float | None = None
        self._rival_in_doubt_at: float | None = None  # when it was believed, until heard once more
        self._has_renewed = False

    def renew(self) -> bool:
        """Call it before this process changes the journal. True the first time.

        A process that only reads takes no incarnation, so it cannot put the real journal behind.
        """
        if self._has_renewed:
            return False
        self._has_renewed = True
        self._journal.begin_incarnation(fresh_id(self._context))
        for store, heard in list(self.heard.items()):
            self.take(store, *heard)
        return True

    def forget(self, store: int) -> None:
        self.heard.pop(store, None)
        for stores in (self.seated, self.to_replay, self._to_claim):
            stores.discard(store)

    def take(self, store: int, reply: Reply, greeting: Greeting) -> None:
        journal, holder = self._journal, greeting.holder
        self.forget(store)
        self.heard[store] = reply, greeting
        self._review_rival(greeting)
        told_of = [holder, *greeting.copied] if holder else greeting.copied
        self._unknown.pop(store, None)
        if unknown := [each for each in told_of if is_unknown(each, journal)]:
            self._unknown[store] = unknown
        if is_awaited := self._context.channel in greeting.awaiting:
            self.was_awaited_at.add(store)
        standing, mine = journal.standing(store), journal.incarnation
        must_replay = standing.replaying or standing.has_missed(greeting.losses)
        match kinship(holder, journal):
            case Kinship.SAME if must_replay or is_awaited:
                self.to_replay.add(store)
            case Kinship.SAME:
                self.seated.add(store)
            case Kinship.EARLIER if mine.id or journal.last_decision:
                self._to_claim.add(store)
            case _ if holder and holder.incarnation.rank > mine.rank and must_replay:
                # It was displaced, and may know what the store and its successor never will.
                if standing.mark and not is_awaited:
                    self.to_replay.add(store)

    @property
    def has_claims(self) -> bool:
        return bool(self._to_claim)

    @property
    def has_objectors(self) -> bool:
        return bool(self._unknown)

    def is_busy_at(self, store: int) -> bool:
        return store in self.to_replay or (store in self._to_claim and not self.objection)

    @property
    def objection(self) -> str | None:
        """Why this journal must not place orders, if that is so."""
        if not self._unknown and not self._rival:
            return None
        journal, channel = self._journal, self._context.channel
        holders = [it for each in self._unknown.values() for it in each if is_unknown(it, journal)]
        if self._rival and self._rival.incarnation.rank >= journal.incarnation.rank:
            holders.insert(0, self._rival)
        elif holders and all(was_put_back(each, journal) for each in holders):
            return (
                f"the stores have orders of channel {channel!r} that this journal lacks, as if an "
                "old copy had been put back, so they could be sold twice. Run `ecommerce reconcile`"
            )
        if not holders:
            return None
        return (
            f"{held_by(holders[0], channel, journal)}, and two would sell an order twice. "
            "Share that journal (--journal), or give this web shop a --channel of its own. If it "
            "is lost for good, read 'A lost journal' in docs/recovery.md"
        )

    def claim(self, stores: Iterable[int]) -> list[int]:
        """Call it once these have all been greeted. Returns those that are to be greeted again."""
        if not self._to_claim or self.objection:
            return []
        heard = [store for store in stores if store in self.heard]
        wanted = [store for store in heard if store in self._to_claim]
        if rivals := [each for each in wanted if still_answers(self.heard[each][1], self._journal)]:
            self._wait_for(rivals[0])
            return rivals
        self._rival_since = None
        # One store goes first, so that of two copies that start together one gets them all.
        for store in wanted[:1] if wanted[:1] == heard[:1] else wanted:
            if store not in self._claiming:
                self._claiming.add(store)
                claim = claim_after(self.heard[store][1].holder, self._journal)
                self._context.ask(store, claim, partial(self._take_answer, store))
        return []

    def _wait_for(self, store: int) -> None:
        """The holder may be this journal before a reboot or a move. If so it stays silent."""
        now, greeting = self._context.now.steady, self.heard[store][1]
        if self._rival_since is None:
            self._rival_since = now
        if now - self._rival_since > PRESENT_S and greeting.silent_s < BEAT_S:
            self._rival, self._rival_in_doubt_at = greeting.holder, now

    def _review_rival(self, greeting: Greeting) -> None:
        """What the store heard may have been a late datagram of a process that has ended."""
        now, since = self._context.now.steady, self._rival_in_doubt_at
        if since is None:
            return
        if now - greeting.silent_s > since + BEAT_S / 2:
            self._rival_in_doubt_at = None
        elif now > since + PRESENT_S + BEAT_S:
            self._rival = self._rival_since = self._rival_in_doubt_at = None

    def _take_answer(self, store: int, reply: Reply | None) -> None:
        self._claiming.discard(store)
        self._to_claim.discard(store)  # unless a greeting says otherwise
        if reply is None:
            self.forget(store)
        self._on_reply(store, reply)
