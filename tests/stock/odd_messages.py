"""Messages that are well formed but that no ecommerce, store or operator of ours would send."""

from msgspec.structs import replace

from tests.protocol.shapes import ROUTES, WEB, make
from tests.stock.lone_store import CHANNEL, JOURNAL
from tiendas.model.baskets import Baskets
from tiendas.protocol import codec
from tiendas.protocol.commands import Command, NetworkAction
from tiendas.protocol.mail import AskJobs, Mail
from tiendas.protocol.messages import OrderBatch, Origin, Query

INWARD = ROUTES[:3]


def odd_payload(choose):
    """With its sender and recipient. Most get past the checks of who is speaking."""
    sender, recipient, shape = choose([*INWARD, INWARD[0], INWARD[0], INWARD[2]])
    message = make(shape, choose)
    if choose([True] * 19 + [False]):
        if isinstance(message, Query):
            message = replace(message, channel=CHANNEL, journal=JOURNAL, generation=0, mark=None)
        elif isinstance(message, OrderBatch):
            lines = Baskets.of([{choose("AB"): choose([1, 2])} for _ in message.ids])
            message = OrderBatch(1, CHANNEL, JOURNAL, message.ids, lines, (0,), message.partial)
        elif isinstance(message, Command):
            message = replace(message, stamp=replace(message.stamp, ref=f"{choose(range(250))}"))
    return codec.encode(message), sender, recipient


def feed(store, payload, sender, recipient):
    """Raises BadDatagram, or else the store acts on it and says only what can be understood."""
    message = codec.decode(payload, sender, recipient)
    if isinstance(getattr(message, "action", message), NetworkAction | AskJobs | Mail):
        return  # the server's own
    if isinstance(message, OrderBatch):
        message = replace(message, origin=Origin(WEB, "10.0.1.1", 5000))
    step = store.step((sender, message))
    said = [(each, 0, peer) for peer, each in step.sends]
    said += [(each, recipient, peer) for peer, each in step.answers]
    for answer, *ends in said:
        try:
            codec.decode(codec.encode(answer), *ends)
        except Exception as error:
            raise AssertionError(f"{message} was answered with {answer}") from error
