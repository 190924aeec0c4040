"""Fuzz the stock and order readers: only BadInput may come out, and what is read is sound.

pip install atheris
python -m tests.fuzz.fuzz_files -max_total_time=120
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tiendas"]):
    import tiendas.tables.formats.workbook  # noqa: F401
    from tiendas.model.errors import BadInput
    from tiendas.model.limits import MAX_UNITS
    from tiendas.tables.orders import read_orders
    from tiendas.tables.stock import read_stock

MAX_QUANTITY = 50
SEEDS = [
    "order,sku,qty\nW1,A,2\nW2,'007,1.0\nW1,a,49\n",
    'sep=;\nTitle\nTienda;Código;Nombre;Uds;Seguridad\nCentro;="1";Té;1.200,00;2\n1;B;;1e2;\n',
    "Name,Lineitem sku,Lineitem quantity,Cancelled at\n#1,A,1,x\n#1,B,,\n#2,A,1,\n",
    "SKU\tIn stock?\tStock\nA\t1\tparent\nB\t1\t2\nC\t1\t2\nTotal\t\t4\n",
    '[{"id_producto": 17, "cantidad": 2}, {"sku": null, "qty": [true]}]',
    '{"order": "W1", "lines": {"A": 2}}\n{"id": 1, "items": [{"sku": "\\u00f1", "qty": 1.0}]}',
    '{"17": 40, "B": {"store": 0, "quantity": 1, "name": "b"}, "17": 1}',
    '{"orders": [{"lines": {"A": 2, "B": 1}}], "page": 1}',
    "PK\x03\x04",
]


def check_orders(path):
    orders = read_orders(path, max_quantity=MAX_QUANTITY, skip_invalid=True)
    pairs = [pair for chunk in orders.chunks(3) for pair in zip(*chunk, strict=True)]
    assert len(pairs) == len(orders)
    for place, (order, basket) in enumerate(pairs):
        assert bool(basket) != (place in orders.rejected)
        assert not basket or bool(order) == orders.named
        assert all(product and 0 < units <= MAX_QUANTITY for product, units in basket.items())
    ids = [order for order, _ in pairs if order]
    assert len(ids) == len(set(ids))
    "".join([*orders.rejected.values(), *orders.notes]).encode()


def check_stock(path):
    file = read_stock(path, stores={0: "Centro", 1: "Norte"}, skip_invalid=True)
    assert set(file.by_store) <= {0, 1} or set(file.by_store) == {None}
    for table in file.by_store.values():
        assert all(key and 0 <= units <= MAX_UNITS for key, units in table.quantities.items())
        assert {*table.labels, *table.names, *table.safety} <= set(table.quantities)
    "".join([*file.skipped, *file.notes]).encode()


def main(folder):
    path = folder / "input"
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(SEEDS):
        (corpus / str(number)).write_bytes(seed.encode())

    def check(data):
        path.write_bytes(data)
        for check_reader in (check_orders, check_stock):
            with suppress(BadInput):
                check_reader(path)

    atheris.Setup([*sys.argv, str(corpus)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
