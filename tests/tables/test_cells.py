import pytest

from tiendas.model.errors import BadInput
from tiendas.tables.cells import read_units

WHOLE = {
    2: ["2", " 2 ", "+2", "02", "2.0", "2,00", "2.0000", "2."],
    0: ["0", "-0", "0.000"],
    1200: ["1 200", "1\xa0200", "1'200", "1.200,00", "1,200.00", "1200.000", "1.2e3", "1.200E+03"],
    1_200_000: ["1.200.000", "1,200,000"],
}
REFUSED = {
    "ambiguous": ["1.200", "1,000", "12.000"],
    "not a whole number": ["0.5", "0,500", "2.0000000000000000001", "1.200,5"],
    "not a plain number": ["N/A", "nan", "1_000", "2 kg", "1.2.3", "1.23E+03", "-", "9" * 5000],
    "negative": ["-2", "\u22122"],
    "blank": ["", " "],
    "over the limit": ["1000000000001", "1e20"],
}


@pytest.mark.parametrize(("units", "cells"), WHOLE.items())
def test_spellings_of_a_whole_number(units, cells):
    assert {cell: read_units(cell) for cell in cells} == dict.fromkeys(cells, units)


@pytest.mark.parametrize(("reason", "cells"), REFUSED.items())
def test_nothing_is_rounded_or_guessed(reason, cells):
    for cell in cells:
        with pytest.raises(BadInput, match=reason):
            read_units(cell)
