"""The orders that every contender is given."""

import random
import uuid

from tiendas.tables.orders import read_orders

PLENTY = 10**8  # units of each product, so that nothing runs out


def catalogue(size=10_000):
    return [f"SKU{number:05d}" for number in range(size)]


def one_liners(count, products, *, seed=0, first=0, uuids=False):
    """Orders as (id, product, units)."""
    chance = random.Random(seed)
    if uuids:
        ids = [str(uuid.UUID(int=chance.getrandbits(128), version=4)) for _ in range(count)]
    else:
        ids = [f"W{number:08d}" for number in range(first, first + count)]
    picks, units = chance.choices(products, k=count), chance.choices(range(1, 6), k=count)
    return list(zip(ids, picks, units, strict=True))


def baskets(lines, files=()):
    """Baskets of about this many lines in all: those of the files, repeated, or else made up.

    Made-up ones are sized like a real web shop's: 15 lines at the median, 220 at the 99th centile.
    """
    chance, products = random.Random(0), catalogue(4_000)
    if files:
        read = [read_orders(path, max_quantity=10**6, skip_invalid=True) for path in files]
        day = [each for file in read for _, chunk in file.chunks(1000) for each in chunk if each]
    else:
        sizes = [min(1 + int(chance.lognormvariate(2.67, 1.16)), 1_100) for _ in range(500)]
        day = [{p: chance.randint(1, 24) for p in chance.sample(products, n)} for n in sizes]
    return [dict(each) for _ in range(-(-lines // sum(map(len, day)))) for each in day]
