"""One socket's end of the wire: datagrams and `now` go in; messages and datagrams come out.

A message is ACKed or reported as undelivered. It may arrive twice, late, or although it was
reported, and the layers above allow for that.

A datagram counts only if it shows the ticket that this socket issued to its sender. Tickets die
with the socket, so nothing recorded earlier can be replayed after a restart.
"""

from collections import Counter
from collections.abc import Mapping
from math import inf
from typing import Annotated

from msgspec import Meta, Struct

from tiendas.protocol import codec
from tiendas.protocol.drops import BadDatagram, Drop
from tiendas.protocol.peers import Address, Datagram, Peer, is_ecommerce, is_operator
from tiendas.transport.fragments import (
    MAX_ECOMMERCE_PIECES,
    MAX_PIECES,
    PIECE_BYTES,
    PIECE_OVERHEAD_BYTES,
    Assembler,
    Piece,
    split,
)
from tiendas.transport.resends import Outbox, Window
from tiendas.transport.sealing import (
    MAX_PLAIN_BYTES,
    VERSION,
    Header,
    Keyring,
    Opener,
    Sealer,
    read_header,
)

MAX_PEERS = 1024
MAX_QUEUED_BYTES = 8 * 2**20  # for one peer, before the message that is being added
MAX_HELD_BYTES = 24 * 2**20  # the same, for all peers together
ACK_DELAY_S = 0.005  # time for an answer to come and carry the ACK along
ACK_AT_ONCE = 16
MAX_ACKS = 100  # in one datagram
_PACKET_OVERHEAD_BYTES = 45
_ACK_BYTES = 9

_Moment = Annotated[float, Meta(ge=-1e12, le=1e12)]


class Packet(Struct, array_like=True, gc=False):
    ticket: int  # the one that the recipient issued to us, or 0
    sent_at: _Moment
    # The next four answer the recipient's session that starts with `about`, and no other.
    about: int
    echo: _Moment | None  # the `sent_at` being answered, for the round trip
    welcome: int  # the ticket that we issue, or 0
    acks: list[int]
    pieces: list[Piece]


_packets = codec.Parser[Packet](Packet, MAX_PLAIN_BYTES)

# Wire 1 says nothing to another version. This asks it for a ticket, which it does answer.
_KNOCK_AT_WIRE_1 = codec.encode([1, 0.0, 0, None, 0, [], []])


class _Sender:
    """What is known of one socket that sends to us."""

    def __init__(self, opener: Opener, ticket: int) -> None:
        self.opener = opener
        self.ticket = ticket
        self.datagrams = Window()
        self.pieces = Window()


class _Recipient:
    """What is owed to one peer."""

    def __init__(self, address: Address, first_number: int) -> None:
        self.address = address
        self.outbox = Outbox(first_number)
        self.ticket = 0
        self.welcomed_at = -inf
        self.heard_at = -inf
        self.about = 0
        self.echo: float | None = None
        self.acks: list[int] = []
        self.ack_by = inf


def other_wire_text(who: str, version: int) -> str:
    age, older = ("an older", "its") if version < VERSION else ("a newer", "this")
    return (
        f"{who} runs {age} tiendas, with wire version {version} where this one has {VERSION}: "
        f"upgrade {older} machine"
    )


def _about(session: bytes) -> int:
    return int.from_bytes(session[-4:])


def _is_client(peer: Peer) -> bool:
    return is_ecommerce(peer) or is_operator(peer)


class Link:
    def __init__(
        self, me: Peer, session: bytes, keyring: Keyring, addresses: Mapping[Peer, Address]
    ) -> None:
        self.me = me
        self.dropped: Counter[Drop] = Counter()
        self.suspects: set[Peer] = set()  # listed peers that we gave up on and have not heard since
        self.other_wires: dict[Peer, int] = {}  # the versions of peers that speak another
        self._about = _about(session)
        self._last_ticket = int.from_bytes(session[5:12])
        self.received_bytes = 0  # in whole messages, for queues that are bounded in bytes
        self._pieces_posted = 0  # a peer that was forgotten gets numbers that it has not seen
        self._held_bytes = 0  # exact after a flush, and too high in between
        self._longest_pieces = MAX_ECOMMERCE_PIECES if is_ecommerce(me) else MAX_PIECES
        self._sealer = Sealer(me, session, keyring)
        self._from_ecommerces = Assembler(MAX_ECOMMERCE_PIECES)
        self._from_others = Assembler(MAX_PIECES)
        self._senders: dict[tuple[Peer, bytes], _Sender] = {}
        self._recipients: dict[Peer, _Recipient] = {}
        self._active: dict[Peer, _Recipient] = {}  # those that are owed a piece or an ACK
        self._welcomes: list[Datagram] = []
        self._undelivered: list[tuple[Peer, object]] = []
        self.configure(keyring, addresses)

    def configure(self, keyring: Keyring, addresses: Mapping[Peer, Address]) -> None:
        self._sealer.keyring = keyring
        self._listed = frozenset(addresses)
        for peer, address in addresses.items():
            self.introduce(peer, address)
            self._recipients[peer].address = address

    def introduce(self, peer: Peer, address: Address) -> None:
        """Tells where a client is, unless we know that already."""
        if peer not in self._recipients:
            if len(self._recipients) >= MAX_PEERS + len(self._listed):
                self._forget_a_client()
            self._recipients[peer] = _Recipient(address, self._pieces_posted)

    def address_of(self, peer: Peer) -> Address:
        return self._recipients[peer].address

    def known_peers(self) -> list[Peer]:
        return list(self._recipients)

    def queued_bytes(self, peer: Peer) -> int:
        return self._recipients[peer].outbox.queued_bytes if peer in self._recipients else 0

    def is_sending(self, peer: Peer) -> bool:
        return peer in self._recipients and bool(self._recipients[peer].outbox)

    def heard_at(self, peer: Peer) -> float:
        """When the peer last showed that it hears us."""
        return self._recipients[peer].heard_at if peer in self._recipients else -inf

    def round_trip_s(self, peer: Peer) -> float | None:
        return self._recipients[peer].outbox.round_trip.mean_s if peer in self._recipients else None

    def wire_trouble(self, peer: Peer, who: str) -> str:
        """What to tell a person, if the peer is silent because it speaks another version."""
        version = self.other_wires.get(peer)
        return other_wire_text(who, version) if version else ""

    def send(self, peer: Peer, message: object) -> None:
        """A client asks again by itself, so only a listed peer's message is kept to be reported."""
        self._post(peer, message if peer in self._listed else None, codec.encode(message))

    def probe(self, peer: Peer) -> None:
        """Finds out whether the peer hears us, and shows it that we are here."""
        if peer in self._recipients and not self.is_sending(peer):
            self._post(peer, None, b"")

    def drop_outgoing(self) -> None:
        for recipient in self._active.values():
            recipient.outbox.abandon()
            recipient.acks, recipient.ack_by = [], inf
        self._active.clear()
        self._welcomes.clear()

    def receive(self, datagram: bytes, source: Address, now: float) -> list[tuple[Peer, object]]:
        messages: list[tuple[Peer, object]] = []
        try:
            header = read_header(datagram, self.me)
            if header.version != VERSION:
                self._meet_other_wire(header, datagram, source)
                return messages
            sender, packet = self._open(header, datagram)
        except BadDatagram as bad:
            self.dropped[bad.reason] += 1
            return messages
        if self.other_wires:
            self.other_wires.pop(header.sender, None)
        if not self._take_answers(header, sender, packet, source, now) or not packet.pieces:
            return messages
        self._owe_acks(header, packet, now)
        peer = header.sender
        assembler = self._from_ecommerces if is_ecommerce(peer) else self._from_others
        for piece in packet.pieces:
            try:
                # By ticket, as a session travels in the clear and another peer could claim it.
                if sender.pieces.admit(piece.number) and (
                    payload := assembler.add(sender.ticket, piece, now)
                ):
                    messages.append((peer, codec.decode(payload, peer, self.me)))
                    self.received_bytes += len(payload)
            except BadDatagram as bad:
                self.dropped[bad.reason] += 1
        return messages

    def take_undelivered(self, now: float) -> list[tuple[Peer, object]]:
        """Gives up on silent peers, and returns the messages that were meant for them."""
        for peer, recipient in self._active.items():
            if recipient.outbox.is_hopeless(now):
                self._undelivered += [(peer, each) for each in recipient.outbox.abandon()]
                if peer in self._listed:
                    self.suspects.add(peer)
                    knock = self._sealer.seal(peer, _KNOCK_AT_WIRE_1, version=1)
                    self._welcomes.append((knock, recipient.address))
        if not self._undelivered:
            return []
        undelivered, self._undelivered = self._undelivered, []
        return [each for each in undelivered if each[1] is not None]

    def flush(self, now: float, *, hurry: bool = False) -> list[Datagram]:
        """The datagrams to send now. With `hurry`, no ACK waits for company."""
        datagrams, self._welcomes = self._welcomes, []
        self._held_bytes = 0
        for peer, recipient in list(self._active.items()):
            pieces, held_bytes = recipient.outbox.due(now), recipient.outbox.held_bytes
            self._held_bytes += held_bytes
            if pieces or recipient.ack_by <= now or (hurry and recipient.acks):
                for packet in self._pack(recipient, pieces, now):
                    sealed = self._sealer.seal(peer, codec.encode(packet))
                    datagrams.append((sealed, recipient.address))
            if not held_bytes and not recipient.acks:
                del self._active[peer]
        return datagrams

    @property
    def idle(self) -> bool:
        return not any(recipient.outbox for recipient in self._active.values())

    @property
    def deadline(self) -> float:
        """When `take_undelivered` and `flush` are next due. Read it after a flush."""
        if self._undelivered:
            return -inf
        deadline = inf
        for recipient in self._active.values():
            deadline = min(deadline, recipient.ack_by, recipient.outbox.deadline)
        return deadline

    def _post(self, peer: Peer, message: object, payload: bytes) -> None:
        recipient = self._recipients.get(peer)
        if recipient is None or len(payload) > self._longest_pieces * PIECE_BYTES:
            self._undelivered.append((peer, message))
        elif recipient.outbox.queued_bytes > MAX_QUEUED_BYTES or not self._make_room():
            self.dropped[Drop.OVERFLOW] += 1
            self._undelivered.append((peer, message))
        else:
            pieces = split(payload, recipient.outbox.next_number)
            self._pieces_posted += len(pieces)
            self._held_bytes += len(pieces) * PIECE_BYTES
            recipient.outbox.add(message, pieces)
            self._active[peer] = recipient

    def _make_room(self) -> bool:
        """The clients that are owed most lose it, so that those who read theirs are served."""
        if self._held_bytes > MAX_HELD_BYTES:
            self._held_bytes = sum(each.outbox.held_bytes for each in self._active.values())
            boxes = [each.outbox for peer, each in self._active.items() if peer not in self._listed]
            boxes.sort(key=lambda box: box.held_bytes)
            while boxes and self._held_bytes > MAX_HELD_BYTES * 0.75:
                self._held_bytes -= boxes[-1].held_bytes
                self.dropped[Drop.OVERFLOW] += len(boxes.pop().abandon())
        return self._held_bytes <= MAX_HELD_BYTES

    def _pack(self, recipient: _Recipient, pieces: list[Piece], now: float) -> list[Packet]:
        acks, echo = recipient.acks, recipient.echo
        recipient.acks, recipient.ack_by, recipient.echo = [], inf, None
        ticket, about = recipient.ticket, recipient.about
        if not ticket:  # anything more would be thrown away: this only asks for a ticket
            return [Packet(0, now, 0, None, 0, [], [])]
        packets = [
            Packet(ticket, now, about, echo, 0, acks[start : start + MAX_ACKS], [])
            for start in range(0, len(acks), MAX_ACKS)
        ]
        empty = MAX_PLAIN_BYTES - _PACKET_OVERHEAD_BYTES
        room = empty - _ACK_BYTES * len(packets[-1].acks) if packets else 0
        for piece in pieces:
            size = PIECE_OVERHEAD_BYTES + len(piece.data)
            if size > room:
                packets.append(Packet(ticket, now, 0, None, 0, [], []))
                room = empty
            packets[-1].pieces.append(piece)
            room -= size
        return packets

    def _meet_other_wire(self, header: Header, datagram: bytes, source: Address) -> None:
        """Answers with an empty datagram, which shows our version and is never answered."""
        try:
            plain = Opener(header, self._sealer.keyring).open(datagram)
        except BadDatagram:  # anybody with a wrong key knocks in wire 1
            raise BadDatagram(Drop.SEAL if header.version == 1 else Drop.VERSION) from None
        if plain == _KNOCK_AT_WIRE_1:
            return
        self.dropped[Drop.VERSION] += 1
        if len(self.other_wires) == MAX_PEERS:
            self.other_wires.clear()
        self.other_wires[header.sender] = header.version
        if plain:
            self._welcomes.append((self._sealer.seal(header.sender, b""), source))

    def _open(self, header: Header, datagram: bytes) -> tuple[_Sender, Packet]:
        key, keyring = (header.sender, header.session), self._sealer.keyring
        sender = self._senders.get(key)
        known = sender is not None and sender.opener.keyring is keyring
        opener = sender.opener if sender and known else Opener(header, keyring)
        plain = opener.open(datagram)
        if sender is None:
            codec.check_route(header.sender, self.me)
        if not (header.sender in self._listed or _is_client(header.sender)):
            raise BadDatagram(Drop.STRANGER)
        if sender is None:
            self._last_ticket += 1
            sender = _Sender(opener, self._last_ticket)
        sender.opener = opener
        self._senders.pop(key, None)  # the table is in order of last use
        self._senders[key] = sender
        if len(self._senders) > MAX_PEERS:
            del self._senders[next(iter(self._senders))]
        if not sender.datagrams.admit(header.counter):
            raise BadDatagram(Drop.REPLAY)
        return sender, _packets.parse(plain)

    def _take_answers(
        self, header: Header, sender: _Sender, packet: Packet, source: Address, now: float
    ) -> bool:
        """Takes in ACKs and tickets. False if the packet lacks our ticket, which is then sent."""
        peer, ticketed = header.sender, packet.ticket == sender.ticket
        if ticketed and peer not in self._listed:
            self.introduce(peer, source)
            self._recipients[peer].address = source
        recipient = self._recipients.get(peer)
        answered = False
        if (
            recipient
            and packet.about == self._about
            and packet.echo is not None
            and packet.echo <= now
        ):
            welcomed = packet.welcome and packet.echo >= recipient.welcomed_at
            if welcomed and packet.welcome != recipient.ticket:
                recipient.ticket, recipient.welcomed_at = packet.welcome, packet.echo
                recipient.outbox.resend_all()
                answered = True
            if ticketed or answered:
                recipient.outbox.round_trip.sample(now - packet.echo)
                recipient.outbox.heard(packet.acks, now)
                recipient.heard_at = now
                self.suspects.discard(peer)
        if not ticketed and (answered or not packet.welcome):
            ticket = recipient.ticket if recipient else 0
            about = _about(header.session)
            welcome = Packet(ticket, now, about, packet.sent_at, sender.ticket, [], [])
            address = recipient.address if recipient and peer in self._listed else source
            self._welcomes.append((self._sealer.seal(peer, codec.encode(welcome)), address))
        if peer in self.suspects:
            self.probe(peer)  # it is back, but it may still not hear us
        return ticketed

    def _owe_acks(self, header: Header, packet: Packet, now: float) -> None:
        recipient = self._active[header.sender] = self._recipients[header.sender]
        about = _about(header.session)
        if recipient.about != about:
            recipient.about, recipient.acks = about, []
        recipient.echo = packet.sent_at
        recipient.acks += [piece.number for piece in packet.pieces]
        wait_s = 0 if len(recipient.acks) >= ACK_AT_ONCE else ACK_DELAY_S
        recipient.ack_by = min(recipient.ack_by, now + wait_s)

    def _forget_a_client(self) -> None:
        clients = [peer for peer in self._recipients if peer not in self._listed]
        oldest = next((peer for peer in clients if peer not in self._active), clients[0])
        del self._recipients[oldest]
        self._active.pop(oldest, None)
