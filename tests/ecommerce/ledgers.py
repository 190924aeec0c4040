"""What the stores' own ledgers say of a web shop's orders."""

from collections import Counter

from tiendas.model.records import Kept


def batches_kept(web_shop):
    entries = (each for store in web_shop.shops.processes for each in web_shop.chain.ledger(store))
    kept = (entry.record for entry in entries if isinstance(entry.record, Kept))
    return [record.ids for record in kept if record.channel == web_shop.channel]


def times_filled(web_shop):
    return Counter(order for ids in batches_kept(web_shop) for order in ids)
