"""Random stock, counter sales and orders. The same seed and sizes give the same files."""

from collections.abc import Collection, Iterator
from hashlib import blake2s
from pathlib import Path
from random import Random
from typing import NamedTuple

from tiendas.model.errors import BadInput, Refused
from tiendas.model.limits import MAX_ROWS
from tiendas.settings.config import Config
from tiendas.tables.writer import Rows, write_table

CARRIED_SHARE = 0.6  # of the products at each store, so that orders have to travel
UNITS_A_LINE = 5


class Sizes(NamedTuple):
    products: int
    units: int  # the most of one product at one store
    orders: int
    lines: int  # the most in one order
    sales: int  # at each counter


class Sample(NamedTuple):
    kind: str
    stem: str
    headings: tuple[str, ...]
    rows: Rows


def generate(
    config: Config, sizes: Sizes, seed: int, ending: str, kinds: Collection[str], *, force: bool
) -> list[Path]:
    """Writes the files of these kinds into the config folder, and returns their paths."""
    if sizes.orders * min(sizes.lines, sizes.products) > MAX_ROWS:
        raise BadInput(f"a file has at most {MAX_ROWS:,} rows: ask for fewer --orders or --lines")
    tables = [table for table in _tables(config, sizes, seed) if table.kind in kinds]
    # A store takes its file under any ending, and refuses to choose between two.
    old = {table.stem: config.table(table.stem) for table in tables if table.kind != "orders"}
    paths = [config.folder / f"{table.stem}.{ending}" for table in tables]
    in_use = [*old.values(), *paths, config.table("stock") if "stock" in kinds else None]
    if not force and (taken := sorted({path.name for path in in_use if path and path.exists()})):
        raise Refused(
            f"{config.folder} already has {', '.join(taken)}, so nothing was written. Add --force "
            "to replace them, or make another chain with `tiendas init DIR`"
        )
    for table, path in zip(tables, paths, strict=True):
        if replaced := old.get(table.stem):
            replaced.rename(path)
        write_table(path, table.headings, table.rows)
    return paths


def order_rows(
    random: Random, prefix: str, sizes: Sizes, max_quantity: int = UNITS_A_LINE
) -> Iterator[tuple[str, str, int]]:
    products = range(1, sizes.products + 1)
    for number in range(1, sizes.orders + 1):
        lines = random.randint(1, min(sizes.lines, sizes.products))
        for product in random.sample(products, lines):
            yield f"{prefix}-{number}", str(product), _units(random, max_quantity)


def stock_rows(random: Random, sizes: Sizes) -> Iterator[tuple[str, int]]:
    carried = random.sample(range(1, sizes.products + 1), round(sizes.products * CARRIED_SHARE))
    for product in sorted(carried):
        yield str(product), random.randint(1, sizes.units)


def _sale_rows(random: Random, sizes: Sizes, max_quantity: int) -> Iterator[tuple[str, int]]:
    for _ in range(sizes.sales):
        yield str(random.randint(1, sizes.products)), _units(random, max_quantity)


def _units(random: Random, max_quantity: int) -> int:
    return random.randint(1, min(UNITS_A_LINE, max_quantity))


def _tables(config: Config, sizes: Sizes, seed: int) -> Iterator[Sample]:
    most = config.network.max_quantity
    for store in config.network.active:
        stem = f"stock{store.id}"
        rows = stock_rows(Random(f"{seed} {stem}"), sizes)
        yield Sample("stock", stem, ("product", "quantity"), rows)
    for store in config.network.active:
        stem = f"pedidos{store.id}"
        rows = _sale_rows(Random(f"{seed} {stem}"), sizes, most)
        yield Sample("pedidos", stem, ("id_producto", "cantidad"), rows)
    # Other orders get other ids, so that a chain that ran the last file takes this one too.
    recipe = f"{seed} {sizes.products} {sizes.lines} {most}"
    prefix = blake2s(recipe.encode(), digest_size=3).hexdigest().upper()
    orders = order_rows(Random(recipe), f"W{prefix}", sizes, most)
    yield Sample("orders", "orders", ("order", "product", "quantity"), orders)
