"""The chain as a client knows it: its config folder, and what the stores have said since."""

from contextlib import suppress

from ecommerce.rules.requests import ChainSettings
from ecommerce.rules.ring_news import Learnt
from ecommerce.rules.store_health import Ring
from tiendas.cards.digests import digest_of
from tiendas.model.cards import Card, merge_cards
from tiendas.model.errors import TiendasError
from tiendas.settings.config import Config
from tiendas.settings.network import Network
from tiendas.settings.network_cards import as_seen_by
from tiendas.settings.network_file import NetworkFile, changing
from tiendas.transport.sealing import Keyring


def chain_settings(network: Network, keyring: Keyring, digests: frozenset[int]) -> ChainSettings:
    ring = Ring(
        tuple(store.id for store in network.active),
        frozenset(store.id for store in network.active if store.paused),
        frozenset(store.id for store in network.stores if store.retired),
    )
    return ChainSettings(ring, network.addresses, keyring, digests)


class KnownChain:
    """Only the engine's thread uses this."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._file = NetworkFile(config)
        self._cards: dict[str, Card] = {}
        self._digests: frozenset[int] = frozenset()
        self._read_folder()

    @property
    def settings(self) -> ChainSettings:
        return chain_settings(self._config.network, self._config.keyring, self._digests)

    def reload(self) -> bool:
        with suppress(TiendasError):  # half saved, most likely; the stores' logs report it
            if self._config.reload():
                self._read_folder()
                return True
        return False

    def learn(self, learnt: Learnt) -> None:
        config = self._config
        merge_cards(self._cards, [*learnt.cards, *self._file.held().settings.values()])
        # Where there is an admin key, the file is the stores' or a person's to write.
        if not config.key_file("admin").exists():
            with suppress(TiendasError, OSError), changing(config, wait_s=0):  # it may be read-only
                self._file.follow(self._cards.values())
        with suppress(TiendasError):
            config.reload(as_seen_by(config.network, self._cards))
            self._digests |= learnt.digests

    def _read_folder(self) -> None:
        """A file that differs from the cards may be an old copy, so then the stores are asked."""
        merge_cards(self._cards, self._file.held().settings.values())
        self._digests = frozenset()
        with suppress(TiendasError):
            if as_seen_by(self._config.network, self._cards) == self._config.network:
                self._digests = frozenset([digest_of(self._cards.values())])
