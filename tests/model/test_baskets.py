"""Columns must behave as the list of dictionaries that they stand for."""

import random

import pytest

from tiendas.model.baskets import Baskets
from tiendas.model.values import total


def some_baskets(chance):
    most = chance.choice((1, 4))
    sizes = [chance.randint(1, most) for _ in range(chance.randint(0, 8))]
    return [{p: chance.randint(1, 9) for p in chance.sample("ABCDE", size)} for size in sizes]


@pytest.mark.parametrize("seed", range(3))
def test_columns_read_cut_pick_and_join_like_a_list(seed):
    chance = random.Random(seed)
    for _ in range(200):
        plain, more = some_baskets(chance), some_baskets(chance)
        columns = Baskets.of(plain)
        assert columns.is_sound()
        assert list(columns) == plain == [columns[index] for index in range(len(columns))]
        assert total(columns) == total(*plain)
        assert columns.first_products() == [next(iter(lines)) for lines in plain]
        owners = [index for index, lines in enumerate(plain) for _ in lines]
        assert [columns.holding(line) for line in range(columns.lines)] == owners
        first, stop = sorted(chance.choices(range(len(plain) + 1), k=2))
        assert list(columns.cut(first, stop)) == plain[first:stop]
        indexes = chance.sample(range(len(plain)), stop - first)
        assert list(columns.pick(indexes)) == [plain[index] for index in indexes]
        assert list(Baskets.joined([columns, Baskets.of(more)])) == plain + more


def test_an_empty_basket_is_not_taken_for_a_line_of_its_neighbour():
    assert list(Baskets.of([{}, {"A": 1, "B": 2}])) == [{}, {"A": 1, "B": 2}]
