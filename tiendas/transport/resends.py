"""What is on its way to one peer: the window, the round trip, resends, and giving up."""

from collections import deque
from math import inf

from tiendas.transport.fragments import PIECE_BYTES, Piece

WINDOW = 2048
_MASK = (1 << WINDOW) - 1


class Window:
    """A number that is WINDOW or more behind the newest counts as a repeat."""

    __slots__ = ("_newest", "_seen")

    def __init__(self) -> None:
        self._newest = -1
        self._seen = 0  # bit n stands for the number that is n behind the newest

    def admit(self, number: int) -> bool:
        age = self._newest - number
        if age < 0:
            self._seen = (self._seen << min(-age, WINDOW) | 1) & _MASK
            self._newest = number
            return True
        if age >= WINDOW or self._seen >> age & 1:
            return False
        self._seen |= 1 << age
        return True


WINDOW_PIECES = 64  # a default receive buffer holds about 90 full datagrams
MIN_RESEND_S = 0.04
FIRST_RESEND_S = 0.06
BACKOFF_CEILING_S = 0.1
MAX_RESEND_S = 2.0
MAX_ROUND_TRIP_S = 4.0  # anything longer measures a pause of one end, and not the link
PATIENCE_S = 0.7
MIN_TRIES = 6


class SentMessage:
    """Ties a message's pieces together, to name it once if any of them is never ACKed."""

    __slots__ = ("message",)

    def __init__(self, message: object) -> None:
        self.message = message


class RoundTrip:
    """The smoothed estimate of RFC 6298."""

    def __init__(self) -> None:
        self.mean_s: float | None = None
        self._spread_s = 0.0
        self.resend_s = FIRST_RESEND_S

    def sample(self, elapsed_s: float) -> None:
        elapsed_s = min(elapsed_s, MAX_ROUND_TRIP_S)
        if self.mean_s is None:
            self.mean_s, self._spread_s = elapsed_s, elapsed_s / 4
        self._spread_s += (abs(elapsed_s - self.mean_s) - self._spread_s) / 4
        self.mean_s += (elapsed_s - self.mean_s) / 8
        self.resend_s = min(max(self.mean_s + 4 * self._spread_s, MIN_RESEND_S), MAX_RESEND_S)

    @property
    def patience_s(self) -> float:
        return max(PATIENCE_S, MIN_TRIES * self.resend_s)


class Outbox:
    def __init__(self, first_number: int) -> None:
        self.next_number = first_number
        self.round_trip = RoundTrip()
        self._waiting: deque[tuple[Piece, SentMessage]] = deque()
        self._flying: dict[int, tuple[Piece, SentMessage, float]] = {}  # oldest sending first
        self._quiet_since = 0.0
        self._tries = 0

    def __bool__(self) -> bool:
        return bool(self._flying or self._waiting)

    @property
    def queued_bytes(self) -> int:
        return len(self._waiting) * PIECE_BYTES

    @property
    def held_bytes(self) -> int:
        """Queued or in flight. A short piece counts in full, for the objects around it."""
        return (len(self._waiting) + len(self._flying)) * PIECE_BYTES

    def add(self, message: object, pieces: list[Piece]) -> None:
        """The pieces are numbered from `next_number`."""
        self.next_number += len(pieces)
        parcel = SentMessage(message)
        self._waiting.extend([(piece, parcel) for piece in pieces])

    def heard(self, acks: list[int], now: float) -> None:
        self._quiet_since, self._tries = now, 0
        for number in acks:
            self._flying.pop(number, None)

    def resend_all(self) -> None:
        newest_first = sorted(self._flying, reverse=True)
        self._waiting.extendleft([self._flying.pop(number)[:2] for number in newest_first])

    def due(self, now: float) -> list[Piece]:
        """The pieces to send now: those whose ACK is late, then new ones as the window allows."""
        flying, waiting = self._flying, self._waiting
        if not waiting and now < self.deadline:
            return []
        sending = []
        # Past this, the receiver would take the oldest piece for a repeat: ACK it, and drop it.
        horizon = WINDOW + min(flying, default=waiting[0][0].number if waiting else 0)
        if not flying:
            self._quiet_since, self._tries = now, 0
        elif self.deadline <= now:
            wait_s = self._wait_s
            late = [number for number, flown in flying.items() if flown[2] + wait_s <= now]
            sending = [flying.pop(number)[:2] for number in late]
            self._tries += 1
        room = WINDOW_PIECES - len(flying) - len(sending)
        while room > 0 and waiting and waiting[0][0].number < horizon:
            sending.append(waiting.popleft())
            room -= 1
        for piece, parcel in sending:
            flying[piece.number] = piece, parcel, now
        return [piece for piece, _ in sending]

    def is_hopeless(self, now: float) -> bool:
        # Tries count as well as time, so that a pause of our own is not blamed on the peer.
        has_tried = self._tries >= MIN_TRIES - 1 and bool(self._flying)
        return has_tried and now - self._quiet_since >= self.round_trip.patience_s

    def abandon(self) -> list[object]:
        """Empties the box, and returns the messages that may not have arrived."""
        self.resend_all()
        parcels = dict.fromkeys(parcel for _, parcel in self._waiting)
        self._waiting.clear()
        return [parcel.message for parcel in parcels]

    @property
    def deadline(self) -> float:
        for _, _, sent_at in self._flying.values():
            return sent_at + self._wait_s
        return inf

    @property
    def _wait_s(self) -> float:
        resend_s = self.round_trip.resend_s
        if not self._tries:
            return resend_s
        return min(resend_s * 1.3 ** min(self._tries, 8), max(resend_s, BACKOFF_CEILING_S))
