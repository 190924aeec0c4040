"""Keeps the config folder's network file and users in step with a running store's cards."""

from collections.abc import Iterable

from tiendas.model.cards import FOLDER_KINDS, Card, CardKind
from tiendas.settings.config import Config
from tiendas.settings.network import Network
from tiendas.settings.network_cards import assemble, live_bodies
from tiendas.settings.network_file import NetworkFile, changing
from tiendas.settings.users_file import UsersFile
from tiendas.store.log import Log
from tiendas.system.files import FileVersion, Locked, file_version


class FolderKeeper:
    """Only the server's thread uses this, and it waits for no lock."""

    def __init__(self, config: Config, log: Log) -> None:
        self.network: Network = config.network  # as the cards have it, whatever the file says
        self._config = config
        self._log = log
        self._network_file = NetworkFile(config)
        self._users_file = UsersFile(config.folder)
        self._in_store: dict[tuple[CardKind, str], Card] = {}
        self._seen: list[FileVersion] | None = None
        self.warnings: list[str] = []  # of the latest look at the files

    def hear(self, cards: Iterable[Card]) -> bool:
        """The store has committed these. True if any is for the folder."""
        if news := {(card.kind, card.key): card for card in cards if card.kind in FOLDER_KINDS}:
            self._in_store |= news
            self._seen = None
        return bool(news)

    def turn(self) -> list[Card]:
        """Returns the cards that the folder has, and the store lacks."""
        paths = self._config.network_file, self._network_file.cards_path, self._users_file.path
        versions = list(map(file_version, paths))
        if versions == self._seen:
            return []
        self._seen = versions
        cards: list[Card] = []
        warnings: list[str] = []
        for keep_in_step in (self._keep_network, self._keep_users):
            try:
                cards += keep_in_step(warnings)
            except Locked:
                self._seen = None
            except Exception as error:  # whatever is wrong with a file, the store sells on
                self._seen = None
                warnings.append(f"the config folder is not kept in step: {error}")
        for warning in warnings:
            if warning not in self.warnings:
                self._log.warn("config", warning)
        self.warnings = warnings
        return [card for card in cards if self._in_store.get((card.kind, card.key)) != card]

    def _keep_network(self, warnings: list[str]) -> list[Card]:
        # For when another store of the folder has the lock, and is writing the same.
        if said := {
            key: it for (kind, key), it in self._in_store.items() if kind is CardKind.NETWORK
        }:
            self.network = assemble(live_bodies(said)).network
        with changing(self._config, wait_s=0):
            self.network, cards, remarks = self._network_file.keep_in_step(self._in_store.values())
        warnings += remarks
        return cards

    def _keep_users(self, _: list[str]) -> list[Card]:
        return self._users_file.keep_in_step(self._in_store.values(), wait_s=0)
