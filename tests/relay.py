"""Stands between one ecommerce and the stores, to lose or hold back chosen datagrams."""

import selectors
import shutil
import socket
import threading
from typing import NamedTuple

import msgspec
import tomlkit

from tiendas.protocol import codec
from tiendas.transport.link import Packet
from tiendas.transport.sealing import Opener, read_header


class Passing(NamedTuple):
    store: int
    to_store: bool
    messages: list  # those that fit in this one datagram

    def has(self, kind):
        """Looks inside queries and replies too."""
        inner = [getattr(m, "question", None) or getattr(m, "response", m) for m in self.messages]
        return any(isinstance(each, kind) for each in inner)


class Relay:
    """Give the ecommerce `folder` as its config. `stops` says which datagrams do not pass."""

    def __init__(self, config, folder):
        self.folder = folder
        self.stops = lambda passing: False
        self.seen = []
        self.stopped = []
        self._withheld = []
        self._keyring = config.keyring
        self._stores = config.network.addresses
        self._selector = selectors.DefaultSelector()
        self._fronts = {store: self._listen(store) for store in self._stores}
        self._back = self._listen(None)
        self._client = None
        self._closing = False
        network = tomlkit.parse(config.network_file.read_text())
        for store in network["stores"]:
            store["side_port"] = config.network.store(store["id"]).side_address[1]
            store["address"] = f"127.0.0.1:{self._fronts[store['id']].getsockname()[1]}"
        folder.mkdir()
        (folder / "network.toml").write_text(tomlkit.dumps(network))
        shutil.copy(config.key_file("orders"), folder)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def close(self):
        self._closing = True
        self._thread.join()
        for each in (*self._fronts.values(), self._back, self._selector):
            each.close()

    def saw(self, kind, store=None):
        return any(each.has(kind) and store in (None, each.store) for each in self.seen)

    def heal(self, *, deliver_late=False):
        self.stops = lambda passing: False
        for way_out, datagram, address in reversed(self._withheld) if deliver_late else ():
            way_out.sendto(datagram, address)

    def _listen(self, store):
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind(("127.0.0.1", 0))
        self._selector.register(listener, selectors.EVENT_READ, store)
        return listener

    def _run(self):
        by_address = {address: store for store, address in self._stores.items()}
        while not self._closing:
            for key, _ in self._selector.select(0.05):
                datagram, source = key.fileobj.recvfrom(2_000)
                if key.data is not None:
                    self._client = source
                    self._pass(key.data, True, self._back, datagram, self._stores[key.data])
                elif (store := by_address.get(source)) is not None:
                    self._pass(store, False, self._fronts[store], datagram, self._client)

    def _pass(self, store, to_store, way_out, datagram, address):
        passing = Passing(store, to_store, self._read(datagram))
        stopped = self.stops(passing)
        if stopped:
            self.stopped.append(passing)
            self._withheld.append((way_out, datagram, address))
        self.seen.append(passing)
        if not stopped:
            way_out.sendto(datagram, address)

    def _read(self, datagram):
        header = read_header(datagram, int.from_bytes(datagram[9:17]))
        packet = msgspec.msgpack.decode(Opener(header, self._keyring).open(datagram), type=Packet)
        whole = [piece.data for piece in packet.pieces if piece.total == 1 and piece.data]
        return [codec.decode(data, header.sender, header.recipient) for data in whole]
