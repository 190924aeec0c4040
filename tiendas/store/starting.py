"""Opens a store's books, once it is sure that they are its latest and that it has no twin."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from tiendas.model.errors import Refused
from tiendas.settings.config import Config
from tiendas.store import high_water_mark, opening
from tiendas.store.copied_stock import CopiedStock, Surroundings
from tiendas.store.copy_folder import CopyFolder
from tiendas.store.database import Database
from tiendas.store.guardian import follow_network
from tiendas.store.log import Log
from tiendas.store.server import Server, ServerInbox
from tiendas.store.start_check import NoDatabase, no_database
from tiendas.system import clock, udp

TWIN_LOOK_S = (0.3, 5.0)  # how long to be unheard before the first look, and between looks

# From this process's boot, and the store's former side door if any, to the address of a twin.
FindTwin = Callable[[int, str], str | None]


def open_stock(
    config: Config,
    store: int,
    server: Server,
    inbox: ServerInbox,
    log: Log,
    options: opening.OpeningOptions,
    find_twin: FindTwin,
) -> CopiedStock:
    path, copies = config.database(store), CopyFolder(config, store)
    is_new = not path.exists()
    if is_new and (high_water_mark.has_seen(path) or config.start_flag(store).exists()):
        raise NoDatabase(no_database(store, "it has run here before"))
    around = Surroundings(copies, server.is_cut, partial(log.warn, "copies"))
    stock = CopiedStock(Database(path, store), store, secrets.randbits(62), around, clock.now())
    follow_network(stock, config.network)
    host, port = config.network.store(store).side_address
    if stock.room.books.side_door not in ("", f"{host}:{port}"):
        _refuse_twin(store, find_twin(stock.boot, stock.room.books.side_door))
    for other, address in config.network.addresses.items():
        # One that has run with it may know more, and may be starting too, as after a power cut.
        is_awaited = stock.has_met(other) or CopyFolder(config, other).has(store)
        if other != store and not is_awaited and udp.is_closed(address):
            stock.checking.absent.add(other)
    watch = partial(_watch_for_twin, store, stock, find_twin, inbox)
    threading.Thread(target=watch, name="twin", daemon=True).start()
    try:
        server.check(stock)
    except NoDatabase:
        stock.close()
        if is_new:
            path.unlink()
        raise
    if inbox.failure:
        raise inbox.failure
    if (holder := stock.checking.caught_up_from) is not None:
        log.warn("copies", f"{path.name} was behind its copy at store {holder}")
    follow_network(stock, config.network)
    furnish = partial(opening.furnish, config=config, log=log, options=options)
    inbox.deliver(stock.start(clock.now(), furnish))
    inbox.deliver(stock.step(stock.put_off, clock.now()))
    with suppress(OSError):  # the folder may be read-only
        config.start_flag(store).touch()
    opening.warn_if_edited(stock.room, config, log)
    return stock


def _watch_for_twin(
    store: int, stock: CopiedStock, find_twin: FindTwin, inbox: ServerInbox
) -> None:
    """Stores answer only at the address that they list, so of two twins one is never heard."""
    first_s, then_s = TWIN_LOOK_S
    time.sleep(first_s)
    try:
        while not (stock.is_heard or inbox.stopping):
            _refuse_twin(store, find_twin(stock.boot, ""))
            time.sleep(then_s)
    except Refused as refusal:
        inbox.stop(refusal)


def _refuse_twin(store: int, address: str | None) -> None:
    if address:
        raise Refused(
            f"store {store} is already running, with its side door at {address}, and two processes "
            "would sell the same units. To move a store, stop it first. To add one, use "
            "`tiendas invite`"
        )
