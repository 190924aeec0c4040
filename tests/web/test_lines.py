from tests.acceptance.test_lines import CASES
from tests.web.harness import unique


def test_the_console_takes_the_lines_that_every_other_way_in_takes(site):
    product = site.product(1000)
    own = str.maketrans({"A": product, "a": product.lower()})
    for case, (lines, units) in CASES.items():
        sale = {"ref": unique("ref"), "lines": {key.translate(own): lines[key] for key in lines}}
        before = site.shops.level(0, product)[0]
        answer = site.admin.post("/api/stores/0/sales", json=sale)
        sold = before - site.shops.level(0, product)[0]
        assert (answer.status_code, sold) == ((200, units) if units else (422, 0)), case
