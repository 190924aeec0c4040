"""Who is logged in, and who has guessed too often. No I/O, and no clock of its own."""

import secrets
from collections import OrderedDict
from collections.abc import Hashable
from ipaddress import IPv6Address
from typing import NamedTuple

from tiendas.settings.credentials import hash_token
from tiendas.settings.users import Directory

SESSION_S = 12 * 3600
MAX_SESSIONS_A_USER = 50
GUESS_WINDOW_S = 300
GUESSES_AT_A_NAME_FROM_AN_ADDRESS = 5
GUESSES_FROM_AN_ADDRESS = 30
GUESSES_AT_A_NAME = 100
MAX_GUESS_COUNTERS = 30_000
MAX_ADDRESS_CHARS = 64


class Session(NamedTuple):
    user: str
    password: str  # the hash that it began under: a new password, or a new user, ends it
    csrf: str
    ends_at: float


class Sessions:
    def __init__(self) -> None:
        self._open: dict[str, Session] = {}

    def begin(self, user: str, password: str, now: float) -> str:
        """The secret for the browser to show."""
        own = [key for key, each in self._open.items() if each.user == user]
        for key in own[: 1 - MAX_SESSIONS_A_USER]:
            del self._open[key]
        secret, csrf = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._open[hash_token(secret)] = Session(user, password, csrf, now + SESSION_S)
        return secret

    def find(self, secret: str, directory: Directory, now: float) -> Session | None:
        session = self._open.get(hash_token(secret))
        user = directory.users.get(session.user) if session else None
        if session and user and user.password == session.password and now < session.ends_at:
            return session
        self.end(secret)
        return None

    def end(self, secret: str) -> None:
        self._open.pop(hash_token(secret), None)


class Guesses:
    """A try counts before its password is checked, so that many at once gain nothing."""

    def __init__(self) -> None:
        self._tries: OrderedDict[Hashable, list[float]] = OrderedDict()

    def admit(self, name: str, address: str, now: float) -> float:
        """0 if the try may go ahead, or else how many seconds to wait."""
        limits = _limits(name, address)
        recent = {
            key: [at for at in self._tries.get(key, ()) if at > now - GUESS_WINDOW_S]
            for key in limits
        }
        full = [tries[0] for key, tries in recent.items() if len(tries) >= limits[key]]
        if full:
            return max(full) + GUESS_WINDOW_S - now
        for key, tries in recent.items():
            self._tries[key] = [*tries, now]
            self._tries.move_to_end(key)
        while len(self._tries) > MAX_GUESS_COUNTERS:
            self._tries.popitem(last=False)
        return 0

    def forgive(self, name: str, address: str) -> None:
        """The try was right. Wrong guesses at other names, or from elsewhere, still count."""
        self._tries.pop((name, _network(address)), None)
        for key in _limits(name, address):
            del self._tries.get(key, [])[-1:]


def _limits(name: str, address: str) -> dict[Hashable, int]:
    return {
        (name, _network(address)): GUESSES_AT_A_NAME_FROM_AN_ADDRESS,
        (None, _network(address)): GUESSES_FROM_AN_ADDRESS,
        (name, None): GUESSES_AT_A_NAME,
    }


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        ip = IPv6Address(address)
    except ValueError:
        return address[:MAX_ADDRESS_CHARS]  # what a proxy calls an address may be any text
    return str(ip.ipv4_mapped or ip.packed[:8].hex())
