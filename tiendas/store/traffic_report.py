"""What a store says of its links: in its status, and in its log when they change."""

from collections import Counter

from tiendas import __version__
from tiendas.protocol.copies import CopyState
from tiendas.protocol.drops import Drop
from tiendas.protocol.peers import is_ecommerce, is_store
from tiendas.protocol.status import Traffic
from tiendas.settings.config import Config
from tiendas.settings.keys import key_digest
from tiendas.store.log import Log
from tiendas.store.network_socket import NetworkSocket
from tiendas.store.side_door import SideDoor
from tiendas.transport.link import other_wire_text

DROP_REPORT_S = 10.0
UNCOPIED_S = 2.0  # a shorter spell, as at a start, is not worth an alarm


class TrafficReport:
    def __init__(self, config: Config, network: NetworkSocket, side: SideDoor, log: Log) -> None:
        self._config = config
        self._network = network
        self._side = side
        self._log = log
        self._drop_report_at = 0.0
        self._logged_drops: Counter[Drop] = Counter()
        self._logged_suspects: set[int] = set()
        self._copied_at: float | None = None
        self.copied: bool | None = None
        self._logged_wires: set[str] = set()

    def for_status(self, folder_faults: list[str]) -> Traffic:
        router, link = self._network.router, self._network.router.link
        trips = {store: link.round_trip_s(store) for store in self._config.network.addresses}
        keys = self._config.keyring._asdict()
        return Traffic(
            cut=router.is_cut,
            loss=self._network.inward.loss,
            delay_s=self._network.inward.delay_s,
            network_digest=self._config.network.digest,
            key_digests={kind: list(map(key_digest, each)) for kind, each in keys.items()},
            suspects=sorted(link.suspects),
            round_trips_s={store: trip for store, trip in trips.items() if trip is not None},
            delegated=dict(router.delegated),
            dropped={str(reason): count for reason, count in self._drops().items()},
            counts={str(key): n for key, n in (self._log.totals() | router.counts).items()},
            version=__version__,
            folder_faults=folder_faults,
        )

    def hear_of_copy(self, copy: CopyState, now: float) -> None:
        if copy.copied or self._copied_at is None:
            self._copied_at = now
        if copy.copied and not self.copied:
            self.copied = True
            self._log.say("copied", f"its ledger is copied to store {copy.holder}")
        elif now > self._copied_at + UNCOPIED_S and self.copied is not False:
            self.copied = False
            self._log.warn("uncopied", "its latest writes may be on this disk alone")

    def log_changes(self, now: float) -> None:
        suspects = set(self._network.router.link.suspects)
        for store in sorted(suspects ^ self._logged_suspects):
            news = "does not answer, and is skipped" if store in suspects else "answers again"
            self._log.tell("neighbour", f"store {store} {news}")
        self._logged_suspects = suspects
        self._log_other_wires()
        if now >= self._drop_report_at and (fresh := self._drops() - self._logged_drops):
            self._drop_report_at = now + DROP_REPORT_S
            self._logged_drops += fresh
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in fresh.items())
            self._log.warn("dropped", f"datagrams dropped: {reasons}")

    def _log_other_wires(self) -> None:
        wires = self._network.router.link.other_wires | self._side.link.other_wires
        texts = {other_wire_text(_who(peer), version) for peer, version in wires.items()}
        for text in sorted(texts - self._logged_wires):
            self._log.warn("version", text)
        self._logged_wires = texts

    def _drops(self) -> Counter[Drop]:
        return self._network.router.link.dropped + self._side.link.dropped


def _who(peer: int) -> str:
    if is_store(peer):
        return f"store {peer}"
    return "a web server" if is_ecommerce(peer) else "a command or a console"
