"""Failures in words for the staff. An error's own words are for operators, and name commands."""

from collections.abc import Callable, Mapping
from itertools import islice

from tiendas.model.errors import ReasonCode, TiendasError
from tiendas.model.lines import and_more

LINES_LISTED = 8


def for_clerks(error: TiendasError, store_name: Callable[[int], str]) -> str:
    facts = error.facts
    where, lines = ", ".join(map(store_name, facts.stores)), _listed(facts.lines)
    order, transfer = f"order {facts.order}", f"transfer {facts.transfer}"
    match error.code:
        case ReasonCode.NO_ANSWER:
            return f"{where or 'a store'} did not answer"
        case ReasonCode.STALE if facts.stores:
            return f"nothing was booked, as this has changed meanwhile. What is left: {lines}"
        case ReasonCode.REF_REUSED:
            return f"nothing was booked: the ref {facts.ref} was used for something else"
        case ReasonCode.NEEDS_REASON:
            return "this needs a reason"
        case ReasonCode.NOT_WAITING:
            return f"{order} is not waiting here: it may have been handed over or cancelled"
        case ReasonCode.NOT_TO_PUT_BACK:
            return f"{order} is not on the put-back list: it may have been put back already"
        case ReasonCode.NOT_PAID:
            return f"{order} has not been paid for"
        case ReasonCode.EXPIRED:
            return f"{order} has expired"
        case ReasonCode.DATA_LOST:
            return f"{order} may have been collected before the store lost its records"
        case ReasonCode.TO_BE_SHIPPED:
            return f"{order} is to be shipped, not collected"
        case ReasonCode.TO_BE_COLLECTED:
            return f"{order} is to be collected, not shipped"
        case ReasonCode.SEVERAL_ORDERS:
            channels = ", ".join(facts.channels)
            return f"{facts.order} names several orders: say which channel (one of {channels})"
        case ReasonCode.MORE_THAN_WAITING:
            return f"{order} has only this waiting: {lines}"
        case ReasonCode.SHORT:
            return f"{order} is short of {lines}: hand over what there is, or receive more first"
        case ReasonCode.NOT_SOLD if facts.order:
            return (
                f"nothing was handed over under {facts.order} at any store that is in the chain "
                "now: check the web order's id, or the receipt's ref"
            )
        case ReasonCode.SEVERAL_SALES:
            channels = f" (channels: {', '.join(facts.channels)})" if facts.channels else ""
            return f"{facts.order} names several sales, at {where}{channels}: say which one"
        case ReasonCode.SELLER_RETIRED:
            return (
                f"a store that has left the chain may have sold {facts.order}, and cannot vouch "
                "for it: check the receipt, and take the goods back as if there were none"
            )
        case ReasonCode.ALREADY_RETURNED:
            return "all of that has come back already"
        case ReasonCode.MORE_THAN_SOLD:
            return f"only this can still come back: {lines}"
        case ReasonCode.TOO_FEW_TO_SEND:
            return f"there is not enough to send. Available: {lines}"
        case ReasonCode.UNKNOWN_TRANSFER:
            return f"there is no {transfer} for this store: check the number on the slip"
        case ReasonCode.ALREADY_RECEIVED:
            return f"{transfer} has been booked in already"
        case ReasonCode.CONTENTS_UNKNOWN:
            return f"the sender has not yet said what is in {transfer}: list what came"
        case ReasonCode.MORE_THAN_SENT:
            return f"only this is still on its way in {transfer}: {lines}"
        case ReasonCode.CALLED_BACK:
            return f"{transfer} has been called back"
        case ReasonCode.UNUSUAL_QUANTITY:
            return (
                f"{lines} is far more than this store has ever held. Was a barcode read as units?"
            )
        case ReasonCode.TOO_FEW_TO_WRITE_OFF:
            return f"the books have only {lines}: count the shelf if that is wrong"
        case ReasonCode.UNKNOWN_PRODUCT:
            return f"there is no product {', '.join(facts.lines)}"
        case ReasonCode.NAME_TAKEN:
            return (
                "another product has that barcode or id: search for it, and change that one first"
            )
        case ReasonCode.TOO_MANY_UNITS:
            return f"that is more than a store can hold of {', '.join(facts.lines)}"
        case ReasonCode.NEEDS_RECONCILE:
            return "the store is catching up with the web shop after losing records: try again soon"
    return str(error)


def _listed(lines: Mapping[str, int]) -> str:
    first = islice(lines.items(), LINES_LISTED)
    text = "; ".join(f"{units:,} \N{MULTIPLICATION SIGN} {name}" for name, units in first)
    return (text or "nothing") + and_more(len(lines), LINES_LISTED)
