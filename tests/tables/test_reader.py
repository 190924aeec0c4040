import datetime

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tiendas.model.errors import BadInput
from tiendas.tables import reader
from tiendas.tables.formats import workbook
from tiendas.tables.stock import read_stock


def quantities(path, **options):
    return read_stock(path, stores={}, **options).by_store[None].quantities


def saved(folder, data, name="stock.csv"):
    (folder / name).write_bytes(data)
    return folder / name


def saved_workbook(folder, **sheets):
    with xlsxwriter.Workbook(folder / "stock.xlsx", {"default_date_format": "d-mmm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for corner, row in rows.items():
                sheet.write_row(corner, row)
    return folder / "stock.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        "sku,qty\nÑ1,2\nB,3",
        "Artículo;Uds.\r\nÑ1;2,0\r\nB;3\r\n",
        "sku\tqty\rÑ1\t2\rB\t3\r",
        "sep=:\nsku:qty\nÑ1:2\nB:3\n",
        "Stock, de enero\n\n;;\n;sku;qty\n;Ñ1;2\n;;\n\n;B;3\n",
        'sku, qty, notes\n"Ñ1", "2", "a,\nb"\n="B", 3\n',
        "sku,qty\nÑ1,2,\nsku,qty\nB,3,\n",
        '{"Ñ1": 2, "B": 3}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_as_people_save_it(tmp_path, text, encoding):
    assert quantities(saved(tmp_path, text.encode(encoding), "stock")) == {"Ñ1": 2, "B": 3}


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(["ñ", "Ña", "é", "Ío", "ü", " ¿", " €", " º", "a", " "]), min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_short_spanish_text_is_never_garbled(pieces, encoding):
    text = "".join(pieces)
    assert reader._decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"Title\nthing;amount\nA;1\n", "no product or quantity column among 'thing'"),
        ("a.csv", b"A,1\nB,2\n", "--map product=HEADING"),
        ("a.csv", b'sku,qty\nA,1\n"B,2\nC,3\n', "row 3: a quoted cell"),
        ("a.csv", b"sku,qty\nA,1,200\n", "row 2: it has more cells"),
        ("a.csv", b"sku,qty,notes\nA,1,\nB,0,5,\n", "row 3: it has more cells"),
        ("a.csv", b"sku,qty,QTY\nA,1,2\n", "row 1: both"),
        ("a.csv", "sku,qty\nA,1\n".encode("utf-16-le"), "save it as CSV UTF-8"),
        ("a.csv", b"\x81\x8d\x8f", "save it as CSV UTF-8"),
        ("a.json", b'[{"sku": "A", "qty": 1}\n{', "line 2, column 1"),
        ("a.json", b'[{"sku": "A", "qty": 1},', "not valid JSON"),
        pytest.param("a.json", b"[" * 100_000, "nested too deeply", id="deep"),
        ("a.xlsx", b"PK\x03\x04 cut short", "damaged"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0 locked", "password"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, data, message):
    with pytest.raises(BadInput, match=f"(?s){name}.*{message}"):
        quantities(saved(tmp_path, data, name))


def test_a_mapped_column_must_exist(tmp_path):
    with pytest.raises(BadInput, match="no column 'Uds' among 'sku', 'qty'"):
        quantities(saved(tmp_path, b"sku,qty\nA,1\n"), columns={"quantity": "Uds"})


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(BadInput, match=r"gone\.csv: cannot be read"):
        quantities(tmp_path / "gone.csv")
    with pytest.raises(BadInput, match="folder"):
        quantities(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_ROWS"])
def test_size_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(reader, limit, 1)
    with pytest.raises(BadInput, match="split it"):
        quantities(saved(tmp_path, b"sku,qty\nA,1\nB,1\n"))


def test_a_workbook_is_read_from_the_sheet_with_the_headings(tmp_path):
    rows = {
        "A1": ["Recuento"],
        "B3": ["Código", "Uds"],
        "B4": [8412345678905, 1200, "a remark with no heading"],
        "B6": ["0042", "2"],
        "B7": [datetime.date(2025, 3, 1), 1],
        "B8": ["C", True],
        "B9": [1234567890123456789, 1],
    }
    path = saved_workbook(tmp_path, Cover={"A1": ["Read me"]}, Data=rows)
    file = read_stock(path, stores={}, skip_invalid=True)
    assert file.by_store[None].quantities == {"8412345678905": 1200, "0042": 2}
    date, truth, long_code = file.skipped
    assert date.startswith("row 7") and "date" in date
    assert truth.startswith("row 8") and "rounded" in long_code


def test_two_sheets_of_stock_are_refused(tmp_path):
    rows = {"A1": ["sku", "qty"], "A2": ["A", 1]}
    with pytest.raises(BadInput, match="'North' and 'South'"):
        quantities(saved_workbook(tmp_path, North=rows, South=rows))


def test_a_cell_in_the_far_corner_does_not_exhaust_memory(tmp_path):
    with pytest.raises(BadInput, match="too many cells"):
        quantities(saved_workbook(tmp_path, Data={"A1": ["sku", "qty"], "XFD1048576": [1]}))


def test_a_workbook_may_unpack_only_so_far(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_UNPACKED_BYTES", 1000)
    with pytest.raises(BadInput, match="unpacks"):
        quantities(saved_workbook(tmp_path, Data={"A1": ["sku", "qty"]}))
