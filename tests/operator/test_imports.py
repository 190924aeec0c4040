import json

from tests.support import Shops, spawn

EXPORT = "Handle,SKU,Name,Sold by weight,Track stock,In stock [Away]\nc,{},Cup,N,Y,-2.000\n"


def test_an_import_tells_programs_what_it_read(web_shop, till):
    path = web_shop.file("items.csv", EXPORT.format(product := web_shop.product()))
    ran = web_shop.run("tiendas", "count", "--id", 1, "--json", path)
    read = ran.line["file"]
    assert (read["platform"], read["columns"]["product"]) == ("Loyverse", "SKU")
    assert f"Negative stock was read as 0: {product}." in read["notes"]
    assert "Read as the Loyverse items export" in ran.stderr


def test_opening_stock_can_be_mapped_and_skip_bad_rows(tmp_path):
    with Shops(tmp_path, 1) as shops:
        (shops.folder / "stock0.csv").write_text("Thing,Held\nA,3\nB,some\n")
        options = "--map", "product=Thing,quantity=Held", "--skip-invalid", "--json"
        with spawn("tiendas", "up", *options, config=shops.folder) as up:
            try:
                log = []
                while not log or log[-1]["event"] != "started":
                    log.append(json.loads(up.stdout.readline()))
                with shops.operator() as chain:
                    assert [(row.key, row.on_hand) for row in chain.stock(0)] == [("A", 3)]
            finally:
                up.terminate()
    assert log[0]["file"]["columns"] == {"product": "Thing", "quantity": "Held"}
    assert log[1]["message"].startswith("Skipped row 3")
