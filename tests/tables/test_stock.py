import pytest

from tiendas.model.errors import BadInput
from tiendas.tables import stock
from tiendas.tables.stock import StockTable, read_stock


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "stock0"
        path.write_bytes(text.encode())
        return read_stock(path, stores={0: "Málaga", 4: "Puerto"}, **options)

    return read


def quantities(file):
    return {store: table.quantities for store, table in file.by_store.items()}


def test_labels_names_and_safety_stock(read):
    file = read("Código;Producto;Existencias;Stock de seguridad\nté-1;Té verde;5;2\nB;;0;\n")
    assert file.by_store == {
        None: StockTable({"TÉ-1": 5, "B": 0}, {"TÉ-1": "té-1"}, {"TÉ-1": "Té verde"}, {"TÉ-1": 2})
    }


@pytest.mark.parametrize(
    "text",
    [
        '{"17": 40}',
        '{"17": {"quantity": 40}}',
        '{"product": 17.0, "quantity": 40}',
        '{"stock": [{"id": 17, "cantidad": "40"}]}',
    ],
)
def test_json_shapes(read, text):
    assert quantities(read(text)) == {None: {"17": 40}}


def test_an_object_that_could_be_a_row_or_a_table_is_refused(read):
    with pytest.raises(BadInput, match="could be one row"):
        read('{"A": 1, "ID": 3, "UD": 4}')


@pytest.mark.parametrize("text", ["", "{}", "[]", "sku,qty\n"])
def test_an_empty_file_is_an_empty_table(read, text):
    assert quantities(read(text)) == {None: {}}


def test_stores_are_matched_by_id_or_name(read):
    file = read(
        "tienda,sku,qty\nMALAGA,A,1\n4,A,2\npuerto,B,3\nLuna,A,4\n,A,5\n", skip_invalid=True
    )
    assert quantities(file) == {0: {"A": 1}, 4: {"A": 2, "B": 3}}
    assert "row 5: there is no store 'Luna'" in file.skipped[0]
    assert "row 6: the store is blank" in file.skipped[1]


def test_a_location_column_that_holds_shelves_can_be_turned_off(read):
    file = read("location,sku,qty\nAisle 3,A,1\n", columns={"store": ""})
    assert quantities(file) == {None: {"A": 1}}


def test_repeated_rows_add_up_with_a_note(read):
    file = read("sku,qty\nA,1\nB,1\na,4\n")
    assert quantities(file) == {None: {"A": 5, "B": 1}}
    assert file.notes[1:] == ["Repeated products were added up: A (row 4)."]


def test_a_repeated_json_key_is_bad_each_time(read):
    file = read('{"A": 1, "B": 2, "A": 3}', skip_invalid=True)
    assert quantities(file) == {None: {"B": 2}}
    assert [problem[:5] for problem in file.skipped] == ["row 1", "row 3"]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("B,,", "a blank is not zero"),
        ("B,-1,", "negative"),
        ("B,0.5,", "not a whole number"),
        ("B,1,x", "safety stock"),
        ("A,1,3", "another safety stock"),
        ("A,1000000000000,", "add up"),
        (",1,", "product is blank"),
        ("8.41235E+12,1,", "rounded"),
    ],
)
def test_a_bad_row_is_named(read, row, reason):
    with pytest.raises(BadInput, match=f"(?s)stock0 has 1 bad row.*row 3: .*{reason}"):
        read(f"sku,qty,safety\nA,1,2\n{row}\n")


def test_a_total_row_is_told_from_a_product_called_total(read):
    file = read("sku,qty\nA,1\nB,2\nTotal,3\n")
    assert quantities(file) == {None: {"A": 1, "B": 2}}
    assert "row 4" in file.notes[1]
    assert quantities(read("sku,qty\nA,1\nB,2\nTotal,9\n"))[None]["TOTAL"] == 9


def test_a_store_has_a_limit_of_products(read, monkeypatch):
    monkeypatch.setattr(stock, "MAX_PRODUCTS", 1)
    with pytest.raises(BadInput, match="more than 1 products"):
        read("sku,qty\nA,1\nB,1\n")
