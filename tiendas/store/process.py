"""Runs one store: starts its parts in order, and stops them in reverse."""

import gc
import logging
import signal
from contextlib import ExitStack, suppress
from typing import Any

import pykka

from tiendas.model.errors import TiendasError
from tiendas.settings.config import Config
from tiendas.settings.network_file import NetworkFile, changing
from tiendas.store import opening
from tiendas.store.database import Vanished
from tiendas.store.database_lock import lock_database
from tiendas.store.employee import Employee, RunFile
from tiendas.store.guardian import Guardian
from tiendas.store.log import Log
from tiendas.store.messenger import Messenger
from tiendas.store.server import Server, ServerInbox
from tiendas.store.starting import FindTwin, open_stock

ACTOR_STOP_S = 0.4  # each; whatever is cut short was never committed, so nobody was told of it
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_store(
    config: Config,
    store: int,
    *,
    again: bool = False,
    as_json: bool = False,
    stock: opening.OpeningOptions = opening.AS_IT_STANDS,
    find_twin: FindTwin,
) -> None:
    """Returns on Ctrl-C or SIGTERM. Call it from the main thread."""
    with changing(config):  # the file may be an old copy
        config.reload(NetworkFile(config).keep_in_step().network)
    me = config.network.store(store)
    logging.getLogger("pykka").disabled = True  # a dead actor is reported below, once
    inbox = ServerInbox()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(lock_database(config, store))
        log = Log(store, as_json=as_json)
        stack.callback(log.close)
        messenger = Messenger.start(inbox.stop)
        stack.callback(_stop, messenger)
        server = Server(config, store, inbox, messenger, log)
        stack.callback(server.close)
        copied_stock = open_stock(config, store, server, inbox, log, stock, find_twin)
        guardian = Guardian.start(inbox.stop, copied_stock)
        stack.callback(_stop, guardian)
        employee = Employee.start(inbox.stop, guardian, inbox.deliver, config, store, log)
        stack.callback(_stop, employee)
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: inbox.stop())
        gc.freeze()  # the books are here to stay, so spare the collector from walking them
        log.say("started", f"{me.title} is open on {me.address}, side door {me.side_address[1]}")
        employee.tell(RunFile(again))
        try:
            server.serve(guardian, employee)
        except Exception as error:
            inbox.stop(error)
        if inbox.failure is None:
            log.sum_up(at_once=True)
            log.say("stopped", "closed")
    if failure := inbox.failure:
        cause = failure if isinstance(failure, TiendasError) else f"its server died ({failure!r})"
        comfort = (
            "" if isinstance(failure, Vanished) else ". Everything that it reported is on disk"
        )
        raise TiendasError(f"{me.title} stopped: {cause}{comfort}") from failure


def _stop(actor: pykka.ActorRef[Any]) -> None:
    with suppress(pykka.Timeout):
        actor.stop(timeout=ACTOR_STOP_S)
        actor.actor_stopped.wait(ACTOR_STOP_S)
