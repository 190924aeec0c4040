"""The server's rules: what waits for the Guardian, what is delegated, and what a cut does."""

from collections import Counter, deque
from collections.abc import Mapping
from math import inf

from msgspec.structs import replace

from tiendas.model.baskets import BYTES_A_LINE
from tiendas.model.values import LIVE
from tiendas.protocol.cards import CompareCards, DifferingCards
from tiendas.protocol.mail import Mail
from tiendas.protocol.messages import Keep, Offer, OrderBatch, Origin, Query, ReadFeed
from tiendas.protocol.peers import Address, Datagram, Peer, is_operator
from tiendas.protocol.recall import Recall
from tiendas.ring import delegation
from tiendas.stock.stockroom import Request, Step
from tiendas.transport.link import Link
from tiendas.transport.sealing import Keyring

MAX_WAITING_LINES = 60_000
MAX_WAITING_REQUESTS = 2_000
MAX_WAITING_REQUEST_BYTES = 2 * 2**20  # as they came; decoded they are up to 20 times that
LINES_A_STEP = 4_000  # a counter sale waits for at most one step
REQUESTS_A_STEP = 200
PAGES_A_STEP = 2
RESERVATIONS_A_STEP = 2_000
MAX_DELEGATED_BYTES = 2**20  # waiting to go to one store
MAX_MAIL_BACKLOG_BYTES = 2**18  # so that jobs never crowd orders off a link


class Router:
    def __init__(
        self, store: int, session: bytes, keyring: Keyring, addresses: Mapping[int, Address]
    ) -> None:
        self.store = store
        self.link = Link(store, session, keyring, addresses)
        self.is_cut = False
        self.counts: Counter[str] = Counter()
        self.delegated: Counter[int] = Counter()
        self.mail: deque[tuple[Peer, Mail]] = deque()  # the jobs process gets it at once
        self._others = frozenset(addresses) - {store}
        self._urgent: deque[tuple[Peer, object, int]] = deque()
        self._urgent_bytes = 0
        self._orders: deque[tuple[Peer, OrderBatch, int]] = deque()
        self._waiting_lines = 0
        self._batch_orders = 1  # in the latest batch
        self.announce()

    def configure(self, keyring: Keyring, addresses: Mapping[int, Address]) -> None:
        self.link.configure(keyring, addresses)
        self._others = frozenset(addresses) - {self.store}

    def cut(self) -> None:
        """Drops the delegations in flight. Locks are left to lapse."""
        self.is_cut = True
        self.link.drop_outgoing()
        self._urgent.clear()
        self._orders.clear()
        self._waiting_lines = self._urgent_bytes = 0

    def reconnect(self) -> None:
        self.is_cut = False
        self.announce()

    def announce(self) -> None:
        for peer in self.link.known_peers():
            if peer != self.store and not is_operator(peer) and not self.is_cut:
                self.link.probe(peer)

    def receive(self, datagram: bytes, source: Address, now: float) -> None:
        before = self.link.received_bytes
        messages = [] if self.is_cut else self.link.receive(datagram, source, now)
        for sender, message in messages:
            size = (self.link.received_bytes - before) // len(messages)
            if isinstance(message, OrderBatch):
                self._queue_order(sender, message, size)
            elif isinstance(message, Mail):
                self.mail.append((sender, message))
            elif (
                len(self._urgent) < MAX_WAITING_REQUESTS
                and self._urgent_bytes < MAX_WAITING_REQUEST_BYTES
            ):
                self._urgent.append((sender, message, size))
                self._urgent_bytes += size
            else:
                self.counts["requests_shed"] += 1

    def post(self, store: int, body: bytes) -> None:
        """Sends the jobs' mail if it can. They write again until they are answered."""
        has_room = self.link.queued_bytes(store) < MAX_MAIL_BACKLOG_BYTES
        if has_room and store in self._others and not self.is_cut:
            self.link.send(store, Mail(body))

    def take_work(self) -> list[Request]:
        """The Guardian's next batch. What finishes an order goes before what starts one."""
        work: list[Request] = []
        urgent, room = self._urgent, REQUESTS_A_STEP
        while urgent and room > 0:
            sender, message, size = urgent.popleft()
            self._urgent_bytes -= size
            room -= self._weight(message, size)
            work.append((sender, message))
        room = LINES_A_STEP
        while self._orders and room > 0 and not urgent:
            sender, order, lines = self._orders.popleft()
            self._waiting_lines -= lines
            self._batch_orders = len(order.ids)
            room -= lines
            work.append((sender, order))
        return work

    def dispatch(self, step: Step) -> None:
        """Sends what a committed step produced."""
        if self.is_cut:
            return
        for peer, message in step.sends:
            self.link.send(peer, message)
            self.counts["offers"] += isinstance(message, Offer)
        for order in step.onward:
            self._delegate(order)

    def flush(self, now: float) -> list[Datagram]:
        for _, message in self.link.take_undelivered(now):
            if isinstance(message, OrderBatch):
                for store in self._others.intersection(message.route[1:]):
                    self.link.probe(store)  # if these are silent too, find out in one timeout
                self._delegate(delegation.skip_next(message))
        return self.link.flush(now)

    @property
    def deadline(self) -> float:
        return -inf if self._urgent or self._orders else self.link.deadline

    def _weight(self, request: object, size: int) -> int:
        """How much of a step it takes, in ordinary requests."""
        question = request.question if isinstance(request, Query) else None
        if isinstance(request, CompareCards | DifferingCards | Recall):
            return REQUESTS_A_STEP
        if isinstance(question, ReadFeed):
            return REQUESTS_A_STEP // PAGES_A_STEP
        if isinstance(question, Keep) and question.wish in LIVE:
            # A few bytes can reserve a whole batch, which is likely the size of the latest.
            orders = len(question.places) if question.places else self._batch_orders
            return 1 + orders * REQUESTS_A_STEP // RESERVATIONS_A_STEP
        return 1 + size // 1024

    def _queue_order(self, sender: Peer, order: OrderBatch, size: int) -> None:
        if order.origin is None:
            order = replace(order, origin=Origin(sender, *self.link.address_of(sender)))
        else:
            self.link.introduce(order.origin.peer, (order.origin.host, order.origin.port))
        self.counts["orders_received"] += len(order.ids)
        lines = max(order.baskets.lines, size // BYTES_A_LINE)
        lines += 10  # a batch costs something, however small
        if not delegation.may_consider(order, self.store):
            self._tell_origin(order, delegation.end_lap(order))
        elif self._orders and self._waiting_lines + lines > MAX_WAITING_LINES:
            self._shed(order)
        else:
            self._orders.append((sender, order, lines))
            self._waiting_lines += lines

    def _delegate(self, order: OrderBatch) -> None:
        for suspect in self.link.suspects.intersection(order.route):
            self.link.probe(suspect)
        order = delegation.skip_silent(order, self._others, self.link.suspects)
        if not order.route:
            self.counts["orders_unfilled"] += len(order.ids)
            self._tell_origin(order, delegation.end_lap(order))
        elif self.link.queued_bytes(order.route[0]) > MAX_DELEGATED_BYTES:
            self._shed(order)
        else:
            self.delegated[order.route[0]] += len(order.ids)
            self.link.send(order.route[0], order)

    def _shed(self, order: OrderBatch) -> None:
        self.counts["orders_shed"] += len(order.ids)
        self._tell_origin(order, delegation.shed(order))

    def _tell_origin(self, order: OrderBatch, message: object) -> None:
        assert order.origin
        self.link.send(order.origin.peer, message)
