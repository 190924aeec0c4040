"""Keeps network.toml and the chain's cards in step.

A file is compared with the revision that it was made from, and only what differs is an edit. So an
old copy changes nothing, and an edit of an old copy changes only what was edited.
"""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2s
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from tiendas.model.cards import Card, CardKind, merge_cards, next_card
from tiendas.model.errors import BadInput
from tiendas.model.packing import Damaged, pack, unpack
from tiendas.settings import network_cards, network_text
from tiendas.settings.config import Config
from tiendas.settings.network import CARDS_FILE, Network, parse_network
from tiendas.settings.network_cards import RING, Bodies, is_retirement, live_bodies
from tiendas.settings.network_text import COMMENT
from tiendas.settings.toml import as_text, read_bounded
from tiendas.system.files import locked, write_private

LOCK_WAIT_S = 30.0
_REVISION = "revision "


class FolderCards(Struct, array_like=True):
    """What data/network.cards holds. The stores of one folder share it, as they do the file."""

    settings: dict[str, Card] = {}
    file: dict[str, Card] = {}  # comments, and revisions
    taken: str = ""  # the digest of the text whose edits are among these

    @property
    def cards(self) -> list[Card]:
        return [*self.settings.values(), *self.file.values()]

    @property
    def network(self) -> Network:
        return network_cards.assemble(live_bodies(self.settings)).network

    def merge(self, cards: Iterable[Card]) -> None:
        for card in cards:
            if card.kind in (CardKind.NETWORK, CardKind.FILE):
                merge_cards(self.settings if card.kind is CardKind.NETWORK else self.file, [card])


class InStep(NamedTuple):
    network: Network
    cards: list[Card]
    warnings: list[str]


class Reading(NamedTuple):
    """What one text of the file says."""

    text: str
    network: Network
    bodies: Bodies  # its settings and its comments
    revision: str


_folder_cards = msgspec.msgpack.Decoder(FolderCards)


@contextmanager
def changing(config: Config, wait_s: float = LOCK_WAIT_S) -> Iterator[None]:
    """One change to the folder's network file or keys at a time."""
    config.make_data_folder()
    with locked(config.data / "config.lock", wait_s):
        yield


def config_for_stores(folder: Path) -> Config:
    """A mistake in the network file must not keep a shop closed after a power cut."""
    try:
        return Config(folder, "orders", "admin")
    except BadInput:
        if not (held := _read_cards(folder / CARDS_FILE)).settings:
            raise
    return Config(folder, "orders", "admin", network=held.network)


class NetworkFile:
    """Whoever writes through it must be `changing`."""

    def __init__(self, config: Config) -> None:
        self._path = config.network_file
        self.cards_path = config.folder / CARDS_FILE

    def held(self) -> FolderCards:
        return _read_cards(self.cards_path)

    def keep_in_step(self, cards: Iterable[Card] = (), changes: Bodies | None = None) -> InStep:
        """Takes in the file's edits, these cards and a command's changes, and writes the result."""
        held, warnings = self.held(), []
        before, is_first = pack(held), not held.taken
        held.merge(cards)
        try:
            if held.settings and not os.path.lexists(self._path):
                self._write_anew(held)
                warnings.append(f"{self._path} was missing, and is written anew")
            old = self._read()
            _check_timezone(old.network, self._path)
        except BadInput as error:
            if changes or not held.settings:
                raise
            self._save(held, before)
            remedy = "Mend it, or move it away to have it written anew"
            warning = f"{error}. The chain's settings stay in force. {remedy}"
            return InStep(held.network, held.cards, [warning])
        is_edited = not is_first and held.taken != _digest(old.text.encode())
        if is_edited:
            warnings += self._take_edits(held, old)
        self._take_what_no_card_says(held, old)
        if changes:
            held.merge(network_cards.edited_cards(held.settings, changes, time.time()))
        network = held.network
        text = network_text.with_settings(old.text, old.network, network)
        comments = _comments_among(live_bodies(held.file))
        new = self._reading(network_text.with_comments(text, network, comments))
        if new.revision != old.revision or is_edited:
            text = network_text.stamped(new.text, new.revision)
        _remember(held, new)
        if is_first:
            _remember(held, old)
        held.taken = _digest(old.text.encode())
        before = self._save(held, before)  # first, so that a crash loses no edit
        try:
            if self._replace(old.text, text):
                held.taken = _digest(text.encode())
                self._save(held, before)
        except BadInput as error:
            if changes:
                raise
            warnings.append(f"{error}, so it no longer shows the chain's settings")
        return InStep(network, held.cards, warnings)

    def follow(self, cards: Iterable[Card]) -> None:
        """For a web server, whose file only shows what the stores have said."""
        held, old = self.held(), self._read()
        before = pack(held)
        held.merge(cards)
        self._save(held, before)
        network = network_cards.as_seen_by(old.network, held.settings)
        self._replace(old.text, network_text.with_settings(old.text, old.network, network))

    def _write_anew(self, held: FolderCards) -> None:
        text, comments = (
            network_text.text_for(held.network),
            _comments_among(live_bodies(held.file)),
        )
        new = self._reading(network_text.with_comments(text, held.network, comments))
        text = network_text.stamped(new.text, new.revision)
        _remember(held, new)
        held.taken = _digest(text.encode())
        write_private(self._path, text, replace=False, mode=0o644)

    def _read(self) -> Reading:
        try:
            return self._reading(as_text(read_bounded(self._path), self._path))
        except OSError as error:
            raise BadInput(f"cannot read {self._path}: {error.strerror}") from None

    def _reading(self, text: str) -> Reading:
        network = parse_network(text.encode(), self._path)
        bodies = network_cards.bodies_of(network) | network_text.comments_of(text, network)
        return Reading(text, network, bodies, _digest(msgspec.json.encode(bodies, order="sorted")))

    def _take_edits(self, held: FolderCards, file: Reading) -> list[str]:
        base, utc = _base_of(file, held), time.time()
        changes = {key: body for key, body in file.bodies.items() if base.get(key) != body}
        deleted = {key: b"" for key in base if key not in file.bodies}
        lost_a_store = any(key.endswith(" id") for key in deleted)
        comments = _comments_among(changes if lost_a_store else changes | deleted)
        for key, body in comments.items():
            held.merge(filter(None, [next_card(held.file.get(key), CardKind.FILE, key, body, utc)]))
        refused = {key for key in changes if key.endswith(" retired") and key in held.settings}
        settings = {key: changes[key] for key in changes.keys() - comments.keys() - refused}
        if lost_a_store:
            settings.pop(RING, None)
        held.merge(network_cards.edited_cards(held.settings, settings, utc))
        if lost_a_store or any(changes[key] != held.settings[key].body for key in refused):
            return [f"{self._path} is put right: only `tiendas retire` removes a store, for good"]
        said = live_bodies(held.settings)
        if any(said.get(key, body) != body for key, body in file.bodies.items()):
            return [f"{self._path} was an old copy, and is brought up to date"]
        return []

    def _take_what_no_card_says(self, held: FolderCards, file: Reading) -> None:
        saved_at = self._path.stat().st_mtime
        for key, body in file.bodies.items():
            is_comment = key.startswith(COMMENT)
            is_missing = key not in (held.file if is_comment else held.settings)
            if is_missing or (is_retirement(key, body) and not held.taken):
                kind = CardKind.FILE if is_comment else CardKind.NETWORK
                held.merge([network_cards.found_card(kind, key, body, saved_at)])

    def _save(self, held: FolderCards, before: bytes) -> bytes:
        if (packed := pack(held)) != before:
            write_private(self.cards_path, packed, replace=True)
        return packed

    def _replace(self, old: str, new: str) -> bool:
        """Not if somebody has saved the file meanwhile."""
        with suppress(FileNotFoundError):
            if new != old and as_text(read_bounded(self._path), self._path) == old:
                write_private(self._path, new, replace=True, mode=self._path.stat().st_mode & 0o777)
                return True
        return False


def _read_cards(path: Path) -> FolderCards:
    """None if they are lost or damaged: the file and the stores have them too."""
    try:
        return unpack(_folder_cards, path.read_bytes())
    except (OSError, Damaged):
        return FolderCards()


def _check_timezone(network: Network, path: Path) -> None:
    """Here and not at each reading, which a sale at the counter would pay for."""
    try:
        if network.timezone:
            ZoneInfo(network.timezone)
    except (KeyError, ValueError, OSError):
        why = f"{network.timezone!r} is not a time zone, such as Europe/Madrid"
        raise BadInput(f"{path}: {why}") from None


def _digest(data: bytes) -> str:
    return blake2s(data, digest_size=6).hexdigest()


def _comments_among(bodies: Bodies) -> Bodies:
    return {key: body for key, body in bodies.items() if key.startswith(COMMENT)}


def _remember(held: FolderCards, file: Reading) -> None:
    if (key := _REVISION + file.revision) not in held.file:
        body = zlib.compress(msgspec.msgpack.encode(file.bodies))
        held.merge([network_cards.found_card(CardKind.FILE, key, body, time.time())])


def _base_of(file: Reading, held: FolderCards) -> Bodies:
    """The revision that the file names, or else the latest of those that it is most like."""
    named = held.file.get(f"{_REVISION}{network_text.stamp_of(file.text)}")
    past = [named] if named else [it for key, it in held.file.items() if key.startswith(_REVISION)]
    bases = (
        msgspec.msgpack.decode(zlib.decompress(card.body), type=Bodies)
        for card in sorted(past, key=lambda card: -card.at)
    )
    return min(bases, key=lambda base: len(base.items() ^ file.bodies.items()), default={})
