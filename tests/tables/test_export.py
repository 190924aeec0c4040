import csv
import json
import re
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tiendas.model.errors import BadInput
from tiendas.model.ids import product_key
from tiendas.tables import writer
from tiendas.tables.cells import guard, unguard
from tiendas.tables.stock import read_stock
from tiendas.tables.writer import check_ending, write_table

HEADINGS = "store product name on_hand reserved available safety damaged in_transit".split()  # noqa: SIM905
TEXT_ENDINGS = [".csv", ".tsv", ".json", ".jsonl"]
AWKWARD = [
    *("=1+1", "-5", "+34", "@A1", "'x", "'=1", "''-", "'7", '="7"', "{=A1}", "a;=1", 'a"b,c'),
    *("0042", "42", "1.200", "1e5", "TRUE", "Piña €", "<r>x</r>", "_x0041_", "product", "Total"),
]
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=120)

texts = st.text(st.sampled_from("'=+-@;,\" 07.añ€\\") | st.characters(categories=["L", "P", "S"]))
products = texts.map(lambda text: text[:20].strip()).filter(bool)


def assert_reads_back(path, stock):
    rows = [[3, product, product, units, 1, units - 1, 2, 0, None] for product, units in stock]
    write_table(path, HEADINGS, iter(rows))
    table = read_stock(path, stores={3: "Sur"}).by_store[3]
    assert [(table.labels.get(key, key), n) for key, n in table.quantities.items()] == stock
    assert list(table.names.values()) == [product for product, _ in stock]
    assert set(table.safety.values()) == {2}


@pytest.mark.parametrize("ending", [*TEXT_ENDINGS, ".xlsx"])
def test_awkward_products_import_again_unchanged(tmp_path, ending):
    assert_reads_back(tmp_path / f"out{ending}", [(p, n * 600) for n, p in enumerate(AWKWARD)])


@SEEDED
@given(
    st.sampled_from(TEXT_ENDINGS),
    st.lists(
        st.tuples(products, st.integers(0, 10**12)),
        min_size=1,
        max_size=5,
        unique_by=lambda row: product_key(row[0]),
    ),
)
def test_any_stock_imports_again_unchanged(tmp_path_factory, ending, stock):
    assert_reads_back(tmp_path_factory.getbasetemp() / f"round-trip{ending}", stock)


@SEEDED
@given(st.text("'=-;\t\r\n\" 0a", max_size=8))
def test_the_guard_is_reversible_and_leaves_no_formula(cell):
    assert unguard(guard(cell)) == cell
    assert not re.search(r"(\A|[;\t\r\n]) *[-=+@]", guard(cell))


def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "out.csv", ["=a", "b", "c", "d", "e"], [["-1", -1, 0.5, True, None]])
    with open(tmp_path / "out.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=a", "b", "c", "d", "e"],
            ["'-1", "-1", "0.5", "true", ""],
        ]


def test_a_csv_with_accents_tells_excel_that_it_is_utf8(tmp_path):
    write_table(tmp_path / "out.csv", ["name"], [["Piña"]])
    assert (tmp_path / "out.csv").read_bytes() == "name\r\nPiña\r\n".encode("utf-8-sig")


def test_no_xlsx_cell_is_a_formula(tmp_path):
    write_table(tmp_path / "out.xlsx", ["a"], [[text] for text in AWKWARD])
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet and not re.search("<f[ >]", sheet)


@pytest.mark.parametrize("rows", [[], [["=1", None], [2, False]]])
def test_json_keeps_types(tmp_path, rows):
    write_table(tmp_path / "out.json", ["a", "b"], rows)
    assert json.loads((tmp_path / "out.json").read_text()) == [{"a": a, "b": b} for a, b in rows]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SHEET_ROWS", 2)
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(BadInput, match=r"write this table as \.csv"):
        write_table(path, ["a"], [[1], [2]])
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.pdf", "use one of"), ("gone/a.csv", "no folder"), ("folder.csv", "is a folder")],
)
def test_a_path_is_checked_up_front(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(BadInput, match=message):
        check_ending(tmp_path / name)
