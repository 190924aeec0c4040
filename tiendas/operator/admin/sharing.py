"""Carries the folder's cards through side doors, for a machine on which no store does that."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tiendas.model.cards import FOLDER_KINDS, Card, CardKind
from tiendas.model.errors import NoAnswer, TiendasError
from tiendas.operator.chain import Chain
from tiendas.operator.status import answering
from tiendas.protocol.cards import CardPage, GiveCards, ReadCards, bundle, unbundle
from tiendas.protocol.status import StoreStatus
from tiendas.settings.config import Config
from tiendas.settings.network_file import NetworkFile, changing
from tiendas.settings.users_file import UsersFile
from tiendas.store.database_lock import is_running

LOOK_S = 2.0


def running_here(config: Config) -> list[int]:
    stores = [store.id for store in config.network.active if config.database(store.id).exists()]
    return [store for store in stores if is_running(config, store)]


def in_touch(chain: Chain) -> list[int]:
    return least_cut(answering(chain))


def least_cut(statuses: dict[int, StoreStatus]) -> list[int]:
    """The stores that are not cut, or else all of them."""
    whole = [store for store, it in statuses.items() if it.traffic and not it.traffic.cut]
    return whole or list(statuses)


def read_cards(chain: Chain, store: int, kind: CardKind) -> Iterator[Card]:
    after, more = 0, True
    while more:
        page = chain.doors.ask(store, ReadCards(kind, after)).outcome
        assert isinstance(page, CardPage)
        yield from unbundle(page.bundle)
        after, more = page.through, page.more


def catch_up(chain: Chain, stores: Iterable[int]) -> bool:
    """Brings the folder up to date from the first of these stores that answers, if any does."""
    config = chain.config
    for store in stores:
        with suppress(NoAnswer):
            cards = [card for kind in FOLDER_KINDS for card in read_cards(chain, store, kind)]
            with changing(config):
                NetworkFile(config).keep_in_step(cards)
            UsersFile(config.folder).keep_in_step(cards)
            config.reload()
            return True
    return False


def catch_up_if_storeless(chain: Chain) -> None:
    """For a folder that no store has ever kept in step, as on an operator's own machine."""
    config = chain.config
    if not config.network.on_loopback and not any(config.data.glob("store*.db")):
        with suppress(TiendasError, OSError):  # it may be read-only
            catch_up(chain, in_touch(chain))


def hand_out(chain: Chain, cards: Iterable[Card], stores: Iterable[int]) -> list[int]:
    """Returns the stores that took them. What was only found in this folder's files stays here."""
    news = GiveCards(bundle([card for card in cards if card.edits or card.kind is CardKind.FILE]))
    return list(chain.doors.ask_each(dict.fromkeys(stores, news)))


def keep_in_step(config: Config) -> None:
    """For a console, as long as it runs: a user who is removed elsewhere must not log in here."""
    chain = Chain(config)

    def look(stores: list[int]) -> list[int]:
        with suppress(TiendasError, OSError):  # the console reports a broken file itself
            config.reload()
            if not running_here(config):
                stores = stores or in_touch(chain)
                return stores[1:] if catch_up(chain, stores[:1]) else []
        return []

    def keep_looking(stores: list[int]) -> None:
        while True:
            time.sleep(LOOK_S)
            stores = look(stores)

    threading.Thread(target=keep_looking, args=[look([])], name="cards", daemon=True).start()
