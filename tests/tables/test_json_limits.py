import json

import pytest

from tiendas.model.errors import BadInput
from tiendas.tables import reader
from tiendas.tables.formats import json_values
from tiendas.tables.orders import read_orders
from tiendas.tables.stock import read_stock


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_JSON_VALUES", 50)
    monkeypatch.setattr(json_values, "_STEP_CHARS", 7)
    monkeypatch.setattr(reader, "MAX_MISSHAPEN_ROWS", 100)


@pytest.mark.parametrize(
    ("shape", "why"),
    [
        ("[%s[]]", "over 100 of its rows have the wrong shape"),
        ('{"x": [%s[]]}', "holds over 50 values"),
        ('[{"sku": "A", "qty": 1}, {"sku": "A", "qty": [%s[]]}]', "holds over 50 values"),
    ],
)
def test_json_that_would_fill_the_memory_is_refused(tmp_path, shape, why):
    (path := tmp_path / "big.json").write_text(shape % ("[]," * 1000))
    with pytest.raises(BadInput, match=why):
        read_stock(path, stores={}, skip_invalid=True)
    with pytest.raises(BadInput, match=why):
        read_orders(path, max_quantity=9, skip_invalid=True)


@pytest.mark.parametrize("lines", [False, True])
def test_a_long_list_reads_the_same_wherever_a_window_ends(lines):
    rows = [{"sku": f'a,[{{"\\{"x" * (n % 13)}', "qty": n} for n in range(400)]
    text = "\n".join(map(json.dumps, rows)) if lines else json.dumps(rows)
    expected = [(("sku", row["sku"]), ("qty", str(row["qty"]))) for row in rows]
    assert list(json_values.entries(text)) == expected


def test_a_slip_in_a_late_window_is_placed_in_the_whole_text():
    with pytest.raises(BadInput, match="line 201, column 7"):
        list(json_values.entries('{"a": 1, "b": 2}\n' * 200 + '{"a": ?}\n' + "{}\n" * 200))
