"""Returns at any store. The store that sold the goods decides, so they come back only once."""

import shlex
from typing import NamedTuple

from msgspec import Struct

from tiendas.model.errors import BadInput, Facts, NoAnswer, ReasonCode, Refused
from tiendas.model.ids import clean_id
from tiendas.model.limits import MAX_ID_CHARS
from tiendas.model.lines import Typed, check_basket, check_shown, in_full
from tiendas.model.records import Moved, Note, Returned, Stamp, Why, order_subject
from tiendas.model.values import Reservation, less, total
from tiendas.operator.chain import Chain
from tiendas.operator.history import reservations_of
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands


class TakenBack(Struct, frozen=True):
    store: int
    sale: str
    sold_at: list[int]
    lines: dict[str, int]
    damaged: bool
    credited: bool  # False if the store has yet to hear; it will by itself
    ref: str
    replayed: bool


_Share = tuple[dict[str, int] | None, commands.Shown]  # what comes back, and out of what


class _Origin(NamedTuple):
    store: int
    reservation: Reservation | None  # None for a counter sale

    @property
    def title(self) -> str:
        if self.reservation is None:
            return f"a counter sale at store {self.store}"
        return f"an order of channel {self.reservation.channel} at store {self.store}"


def take_return(
    chain: Chain,
    store: int,
    sale: str,
    by: Stamp,
    *,
    lines: Typed | None = None,
    damaged: bool = False,
    sold_at: int | None = None,
    channel: str | None = None,
    shown: commands.Shown = None,
) -> TakenBack:
    """`sale` is an order id or a counter sale's ref. With no `lines`, all that is left of it."""
    sale = clean_id(sale, "order id or ref")
    wanted = None if lines is None else check_basket(lines)
    if not chain.doors.ask_each({store: commands.ReadStatus()}):
        raise chain.no_answer([store], "nothing was returned")
    retired = [each.id for each in chain.config.network.stores if each.retired]
    instead = _as_a_delivery(store, sale, wanted, damaged)
    if sold_at is not None and sold_at in retired:
        raise Refused(
            f"{chain.title(sold_at)} is retired, and cannot vouch for {sale}. {instead}",
            ReasonCode.SELLER_RETIRED,
            Facts(stores=(sold_at,), order=sale),
        )
    doubt = f". If a retired store sold it, nobody can vouch for it. {instead}" * bool(retired)
    origins = _find(chain, sale, sold_at, channel, doubt)
    if len(origins) == 1:
        shares = {origins[0].store: (wanted, shown)}
    else:
        shares = _share(chain, origins, wanted, by, shown)
    taken, credited, replayed = [], True, True
    for origin in origins:
        if origin.store in shares:
            key = origin.reservation.key if origin.reservation else sale
            share, left = shares[origin.store]
            action = commands.Return(key, share, damaged, store)
            outcome, repeat = chain.write(origin.store, action, by, commands.ReturnTaken, left)
            taken.append(outcome.lines)
            credited &= outcome.note is None or _bring(chain, outcome.note, by)
            replayed &= repeat
    return TakenBack(store, sale, list(shares), total(*taken), damaged, credited, by.ref, replayed)


def _as_a_delivery(store: int, sale: str, lines: dict[str, int] | None, damaged: bool) -> str:
    """What to do with goods that a retired store sold. The ref lets them come back only once."""
    check = "Check the receipt, or `tiendas history` on the machine that has that store's ledger"
    if damaged:
        return f"{check}. Damaged goods stay out of the stock, so there is nothing to book"
    goods = [f"{product}={units}" for product, units in (lines or {}).items()] or ["PRODUCT=QTY"]
    ref = f"return-{sale}"[:MAX_ID_CHARS]
    words = "tiendas", "receive", "--id", str(store), *goods, "--reason", "return", "--ref", ref
    return f"{check}, then book the goods with `{shlex.join(words)}`"


def _find(
    chain: Chain, sale: str, sold_at: int | None, channel: str | None, doubt: str
) -> list[_Origin]:
    """One sale, or the parts of one split order."""
    stores, silent = chain.readable(sold_at)
    origins, seen = [], []
    for store in stores:
        entries = list(chain.ledger(store, sale))
        records = [entry.record for entry in entries if entry.stamp.ref == sale]
        if not channel and any(isinstance(r, Moved) and r.why is Why.SALE for r in records):
            origins.append(_Origin(store, None))
        found = reservations_of(entries, sale, channel)
        seen += found
        origins += [_Origin(store, each) for each in found if each.handed]
    if not origins and silent:
        raise chain.no_answer(silent, f"the sale {sale} could not be found")
    if not origins:
        raise Refused(
            f"nothing was handed over under {sale}: give a web order's id, or a counter sale's "
            f"ref (`tiendas history PRODUCT` lists them){doubt}",
            ReasonCode.NOT_SOLD,
            Facts(order=sale),
        )
    plans = [each.reservation and each.reservation.plan for each in origins]
    if len(origins) > 1 and not all(plan and plan == plans[0] for plan in plans):
        sellers = tuple(dict.fromkeys(each.store for each in origins))
        channels = {each.reservation.channel for each in origins if each.reservation}
        raise BadInput(
            f"{sale} names {' and '.join(each.title for each in origins)}: "
            "choose with --from STORE or --channel NAME",
            ReasonCode.SEVERAL_SALES,
            Facts(stores=sellers, order=sale, channels=tuple(sorted(channels))),
        )
    found_lines = total(*[each.lines for each in seen if each.plan == plans[0]])
    if plans[0] and less(plans[0].lines, found_lines):
        unseen = f"part of the split order {sale} is out of sight (--from STORE takes one part)"
        if silent:
            raise chain.no_answer(silent, unseen)
        if doubt and sold_at is None:
            raise Refused(unseen + doubt, ReasonCode.SELLER_RETIRED, Facts(order=sale))
    return origins


def _share(
    chain: Chain,
    parts: list[_Origin],
    wanted: dict[str, int] | None,
    by: Stamp,
    shown: commands.Shown,
) -> dict[int, _Share]:
    """Spreads a return over the parts of a split order, the same way if its ref is repeated."""
    returnable = {}
    for store, reservation in parts:
        assert reservation
        subject = order_subject(*reservation.key)
        earlier = [e.record for e in chain.ledger(store, subject) if e.stamp.ref != by.ref]
        back = [
            each.lines for each in earlier if isinstance(each, Returned) and each.sale == subject
        ]
        returnable[store] = less(reservation.handed, total(*back))
    left = total(*returnable.values())
    if not left:
        raise Refused("all of that order has been returned already", ReasonCode.ALREADY_RETURNED)
    check_shown(shown, left)
    wanted = wanted or left
    if less(wanted, left):
        raise Refused(
            f"only this can still be returned: {in_full(left)}",
            ReasonCode.MORE_THAN_SOLD,
            Facts(lines=left),
        )
    shares: dict[int, _Share] = {}
    for store, lines in returnable.items():
        rest = less(wanted, lines)
        if share := less(wanted, rest):
            shares[store] = share, None if shown is None else lines
        wanted = rest
    return shares


def _bring(chain: Chain, note: Note, by: Stamp) -> bool:
    try:
        chain.write(note.to, commands.Deliver(note), stamp(by.author), commands.Done)
    except NoAnswer:
        return False
    return True
