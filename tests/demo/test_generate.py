import pytest

from tests.web_shop import statuses
from tiendas.tables.orders import read_orders
from tiendas.tables.stock import read_stock


@pytest.fixture
def shops(open_shops):
    shops = open_shops({}, {}, start=False, max_quantity=3)
    for path in shops.folder.glob("stock*"):
        path.unlink()
    return shops


def tables(shops):
    paths = [*shops.folder.glob("*.json"), *shops.folder.glob("*.csv")]
    return {path.name: path.read_bytes() for path in paths}


def test_the_files_have_the_sizes_asked_for_and_the_chain_runs_on_them(shops):
    sizes = "--products", 20, "--units", 9, "--orders", 30, "--lines", 2, "--sales", 4
    ran = shops.run("tiendas", "generate", *sizes, "--json")
    assert len(ran.lines) == len(tables(shops)) == 5
    stock = read_stock(shops.folder / "stock1.json", stores={}).by_store[None].quantities
    assert max(map(int, stock)) <= 20 and max(stock.values()) <= 9
    assert len(read_orders(shops.folder / "pedidos0.json", max_quantity=3)) == 4
    ((_, baskets),) = read_orders(shops.folder / "orders.json", max_quantity=3).chunks(100)
    assert set(map(len, baskets)) == {1, 2}
    shops.start()
    found = statuses(shops.run("ecommerce", shops.folder / "orders.json", "--json"))
    assert len(found) == 30 and set(found.values()) == {"confirmed", "out_of_stock"}

    shops.run("tiendas", "generate", "--only", "orders", "--seed", 2, "--force")
    assert "100 new" in shops.run("ecommerce", shops.folder / "orders.json").stdout


def test_a_seed_repeats_its_files_and_nothing_is_replaced_unasked(shops):
    shops.run("tiendas", "generate", "--format", "csv")
    first = tables(shops)
    refused = shops.run("tiendas", "generate", "--seed", 2, status=1).stderr
    assert "stock0.csv" in refused and "--force" in refused and tables(shops) == first

    shops.run("tiendas", "generate", "--seed", 2, "--force")
    assert shops.config.table("stock0").name == "stock0.json"
    (shops.folder / "orders.json").unlink()
    shops.run("tiendas", "generate", "--format", "csv", "--force")
    assert tables(shops) == first and first["stock0.csv"] != first["stock1.csv"]


def test_a_file_too_long_to_read_is_not_written(shops):
    assert "fewer" in shops.run("tiendas", "generate", "--orders", 10**9, status=2).stderr
    assert not tables(shops)
