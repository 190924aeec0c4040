"""Puts into words for the log what a step did."""

from tiendas.model import records
from tiendas.model.lines import in_words
from tiendas.model.records import Entry, Why
from tiendas.model.values import Status
from tiendas.stock.stockroom import Step
from tiendas.store.log import Log


def log_step(step: Step, log: Log) -> None:
    for entry in step.writes.entries:
        _log_entry(entry, log)
    for order in step.onward:
        if log.has_room("passed_on", len(order.ids)):
            way = f"passed on to store {order.route[0]}" if order.route else "nobody is left to ask"
            for order_id in order.ids:
                log.say("passed_on", f"order {order_id}: not filled here, {way}", order=order_id)


def _log_entry(entry: Entry, log: Log) -> None:
    match record := entry.record:
        case records.Kept(status=status) if log.has_room(status, len(record.ids)):
            for order, lines in zip(record.ids, record.baskets, strict=True):
                log.say(status, f"order {order}: {in_words(lines)}: {status}", order=order)
        case records.Changed():
            for each in record.reservations:
                state = "short" if each.short else each.status
                if each.ready and state == Status.RESERVED:
                    state = "ready"
                log.tell(state, f"order {each.order}: {state}", order=each.order)
        case records.Moved(why=why) if why not in (Why.SALE, Why.OPENING):
            lines = record.changes or record.damaged
            log.tell(why, f"{why} by {entry.stamp.author}: {in_words(lines)}")
        case records.Shipped(transfer=transfer):
            way = f"from store {transfer.source} to store {transfer.target}"
            left = in_words(transfer.in_transit) or "nothing"
            log.tell("transfer", f"transfer {transfer.id} {way}: {left} in transit")
        case records.Frozen(channels=channels, loss=loss):
            if loss and not loss.complete:
                log.warn(
                    "frozen",
                    "part of the ledger is lost. The counter sells, but each product is off the "
                    "web until `tiendas count` or `tiendas vouch`",
                )
            if channels:
                log.warn("frozen", f"the web waits for the orders of channel {', '.join(channels)}")
        case records.Vouched():
            log.say("vouched", "no product awaits a count any more")
        case records.Thawed():
            log.say("reconciled", f"no longer waits for channel {record.channel}")
