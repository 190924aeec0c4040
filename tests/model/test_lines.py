from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from tiendas.model.errors import BadInput
from tiendas.model.lines import check_basket


@pytest.mark.parametrize("two", [2, 2.0, Decimal("2.00"), Fraction(2), np.int32(2), np.float32(2)])
def test_a_whole_number_may_be_of_any_type(two):
    basket = check_basket([("a", two), (" A", 1)])
    assert basket == {"A": 3} and type(basket["A"]) is int


@pytest.mark.parametrize(
    ("said", "quantities"),
    [
        ("from 1 up", [0, 0.0, True, "2", None, float("nan"), Decimal("sNaN")]),
        ("negative", [-1, float("-inf"), -(10**5000)]),
        ("not a whole number", [0.5, Decimal("2.000000000000000000000000000000001")]),
        ("over the limit of 9", [10, float("inf"), 10**5000, Decimal("1e999999999")]),
    ],
    ids=["no count", "negative", "fraction", "large"],
)
def test_a_refusal_names_the_product_and_the_cause(said, quantities):
    for quantity in quantities:
        with pytest.raises(BadInput, match=f"product A: .*{said}"):
            check_basket({"a": quantity}, 9)
