"""access.key, the file that holds the directory's cards."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from tiendas.model.cards import Card, CardKind, merge_cards
from tiendas.model.errors import StorageError
from tiendas.model.values import Number
from tiendas.settings.credentials import hash_password, new_password
from tiendas.settings.grants import ADMIN
from tiendas.settings.user_cards import directory_of, edited_user_cards, found_user_cards
from tiendas.settings.users import Directory
from tiendas.system.files import locked, write_private

FIRST_USER = "admin"
LOCK_WAIT_S = 30.0


class UsersVersion(Struct):
    version: Literal[1, 2] = 1


class UsersFormat1(Directory):
    version: Literal[1] = 1


class UsersFormat2(Struct, forbid_unknown_fields=True):
    version: Literal[2]
    cards: dict[str, tuple[Number, Number, Number, str]]  # life, edits, time and body


class UsersFile:
    """Any thread or process may use it. A change counts from the next `read` on."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "access.key"
        self._last: tuple[bytes | None, Directory] = None, Directory()

    def read(self) -> Directory:
        """Do not change what it returns. A damaged file raises, and so lets nobody in."""
        # Times and sizes can miss a quick change, so the bytes themselves are compared.
        data, (seen, directory) = self._bytes(), self._last
        if data != seen:
            directory = directory_of(self._parse(data))
            self._last = data, directory
        return directory

    def may(self, user: str, grant: str, store: int | None = None) -> bool:
        return self.read().may(user, grant, store)

    def cards(self) -> dict[str, Card]:
        return self._parse(self._bytes())

    @contextmanager
    def editing(self) -> Iterator[Directory]:
        """One editor at a time. If the block raises, nothing changes."""
        with locked(self.path.with_suffix(".lock"), LOCK_WAIT_S):
            held = self.cards()
            directory = directory_of(held)
            yield directory
            self._add(held, edited_user_cards(held, directory, secrets.token_hex(4), time.time()))

    def keep_in_step(self, cards: Iterable[Card], wait_s: float = LOCK_WAIT_S) -> list[Card]:
        """Takes in the users' cards among these, and returns all that it holds."""
        held, cards = self.cards(), [card for card in cards if card.kind is CardKind.USER]
        if merge_cards(held, cards):
            with locked(self.path.with_suffix(".lock"), wait_s):
                self._add(held := self.cards(), cards)
        return list(held.values())

    def make_first_administrator(self) -> tuple[str, str] | None:
        """If no administrator can log in, adds one and returns the name and the password."""
        if self.read().has_administrator:
            return None
        with self.editing() as directory:
            if directory.has_administrator:
                return None
            names = (f"{FIRST_USER}{number if number > 1 else ''}" for number in count(1))
            name = next(name for name in names if name not in directory.users)
            password, user = new_password(), directory.add_user(name)
            user.password, user.grants = hash_password(password), {ADMIN}
        return name, password

    def _add(self, held: dict[str, Card], cards: list[Card]) -> None:
        if merge_cards(held, cards):
            rows = {
                key: (card.life, card.edits, card.at, card.body.decode(errors="replace"))
                for key, card in sorted(held.items())
            }
            text = msgspec.json.format(msgspec.json.encode(UsersFormat2(2, rows)))
            write_private(self.path, text + b"\n", replace=True)

    def _bytes(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StorageError(f"cannot read {self.path}: {error.strerror}") from None

    def _parse(self, data: bytes | None) -> dict[str, Card]:
        if data is None:
            return {}
        try:
            if msgspec.json.decode(data, type=UsersVersion).version == 1:
                directory = msgspec.json.decode(data, type=UsersFormat1)
                found = found_user_cards(directory, self.path.stat().st_mtime)
                return {card.key: card for card in found}
            rows = msgspec.json.decode(data, type=UsersFormat2).cards
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StorageError(
                f"{self.path} is damaged ({error}). Move it away, and a store that runs on this "
                "folder writes it anew"
            ) from None
        return {
            key: Card(CardKind.USER, key, life, edits, at, body.encode())
            for key, (life, edits, at, body) in rows.items()
        }
