"""Returns at any store. The store that sold the goods decides, so they come back only once."""

import shlex

from msgspec import Struct

from tiendas.model.errors import BadInput, Facts, NoAnswer, ReasonCode, Refused
from tiendas.model.ids import clean_id
from tiendas.model.limits import MAX_ID_CHARS
from tiendas.model.lines import Typed, check_basket, check_shown, in_full
from tiendas.model.records import Note, Stamp
from tiendas.model.values import less, total
from tiendas.operator.chain import Chain
from tiendas.operator.products import by_key
from tiendas.operator.receipts import SaleOrigin, search
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands
from tiendas.protocol.status import ReadStatus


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
    if not chain.doors.ask_each({store: ReadStatus()}):
        raise chain.no_answer([store], "nothing was returned")
    retired = [each.id for each in chain.config.network.stores if each.retired]
    instead = _as_an_override(store, sale, wanted, damaged)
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
            sale, order = origin.sale.name, origin.sale.reservation
            key = order.key if order else sale
            share, left = shares[origin.store]
            action = commands.Return(key, share, damaged, store)
            outcome, repeat = chain.write(origin.store, action, by, commands.ReturnTaken, left)
            taken.append(outcome.lines)
            credited &= outcome.note is None or _bring(chain, outcome.note, by)
            replayed &= repeat
    goods = chain.as_shown(next(iter(shares)), total(*taken))
    return TakenBack(store, sale, list(shares), goods, damaged, credited, by.ref, replayed)


def take_unreceipted(
    chain: Chain, store: int, lines: Typed, by: Stamp, *, damaged: bool = False
) -> TakenBack:
    """An override: nothing shows that the chain sold these goods, so it needs a reason."""
    if not by.reason:
        raise BadInput(
            "an override needs a reason, as in --reason 'a gift, with no receipt'",
            ReasonCode.NEEDS_REASON,
        )
    goods = check_basket(lines)
    action = commands.ReturnUnreceipted(goods, damaged)
    outcome, replayed = chain.write(store, action, by, commands.ReturnTaken)
    taken = chain.as_shown(store, outcome.lines)
    return TakenBack(store, "", [], taken, damaged, True, by.ref, replayed)


def _as_an_override(store: int, sale: str, lines: dict[str, int] | None, damaged: bool) -> str:
    """What to do with goods that a retired store sold. The ref lets them come back only once."""
    check = "Check the receipt, or `tiendas history` on the machine that has that store's ledger"
    goods = [f"{product}={units}" for product, units in (lines or {}).items()] or ["PRODUCT=QTY"]
    words = ["tiendas", "return", "--id", str(store), *goods, "--override", "--reason", "return"]
    words += ["--ref", f"return-{sale}"[:MAX_ID_CHARS], *(["--damaged"] if damaged else [])]
    return f"{check}, then book the goods with `{shlex.join(words)}`"


def _find(
    chain: Chain, sale: str, sold_at: int | None, channel: str | None, doubt: str
) -> list[SaleOrigin]:
    """One sale, or the parts of one split order."""
    found, silent = search(chain, sale, sold_at, channel)
    seen = [each.sale.reservation for each in found if each.sale.reservation]
    origins = [each for each in found if each.sale.sold]
    if not origins and silent:
        raise chain.no_answer(silent, f"the sale {sale} could not be found")
    if not origins:
        raise Refused(
            f"nothing was handed over under {sale}: give a web order's id, or a counter sale's "
            f"ref (`tiendas history PRODUCT` lists them). With no receipt, give "
            f"--override and the goods{doubt}",
            ReasonCode.NOT_SOLD,
            Facts(order=sale),
        )
    plans = [each.sale.reservation and each.sale.reservation.plan for each in origins]
    if len(origins) > 1 and not all(plan and plan == plans[0] for plan in plans):
        sellers = tuple(dict.fromkeys(each.store for each in origins))
        channels = {it.sale.reservation.channel for it in origins if it.sale.reservation}
        raise BadInput(
            f"{sale} names {' and '.join(map(_title, origins))}: "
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


def _title(origin: SaleOrigin) -> str:
    if order := origin.sale.reservation:
        return f"an order of channel {order.channel} at store {origin.store}"
    return f"a counter sale at store {origin.store}"


def _share(
    chain: Chain,
    parts: list[SaleOrigin],
    wanted: dict[str, int] | None,
    by: Stamp,
    shown: commands.Shown,
) -> dict[int, _Share]:
    """Spreads a return over the parts of a split order, the same way if its ref is repeated."""
    returnable = {store: sale.returnable(but_for_ref=by.ref) for store, sale in parts}
    left = total(*returnable.values())
    if not left:
        raise Refused("all of that order has been returned already", ReasonCode.ALREADY_RETURNED)
    shown, wanted = (it and by_key(chain, parts[0].store, it) for it in (shown, wanted))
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
