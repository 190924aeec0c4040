"""Invented rows under the headings of each platform's export."""

import csv
import io
import json

import pytest

from tiendas.model.errors import BadInput
from tiendas.tables.orders import read_orders
from tiendas.tables.stock import read_stock
from tiendas.tables.writer import write_table

SHOPIFY = (
    "Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,Location,Unavailable (not editable),"
    "Committed (not editable),Available (not editable),On hand (current),On hand (new)\n"
)
SHOPIFY_WIDE = "Handle,Title,Option1 Name,Option1 Value,SKU,HS Code,COO,"
SHOPIFY_PRODUCTS = """\
Handle,Title,Option1 Value,Option2 Value,Variant SKU,Variant Inventory Tracker,\
Variant Inventory Qty,Variant Barcode,Image Src,Gift Card,Status
sock,Sock,S,Blue,Sock-S,shopify,3,'0012345678905,a.jpg,false,active
sock,,L,Blue,SOCK-L,shopify,-1,3.6E+10,,,
sock,,,,,,,,b.jpg,,
card,Card,Default Title,,CARD,,0,,,true,active
old,Old,S,,OLD-S,shopify,2,,,false,archived
old,,L,,OLD-L,shopify,5,,,,
"""
WOOCOMMERCE = """\
ID,Type,SKU,Name,Published,In stock?,Stock,Parent,Attribute 1 value(s)
1,variable,BAG,Bag,1,1,9,,"Red, Tan"
2,variation,BAG-R,Bag - Red,1,1,parent,id:1,Red
3,variation,BAG-T,Bag,1,1,parent,bag,Tan
4,variable,TIE,Tie,1,1,,,
5,simple,WRAP,Wrap,1,1,,,
6,simple,GONE,Gone,1,0,,,
7,simple,SOON,Soon,-1,1,4,,
"""

# The platform, the file, and the units by store.
STOCK = {
    "Shopify, long": (
        "Shopify",
        SHOPIFY + "c,Cup,Title,Default Title,007,,Puerto,3,2,6,11,\n"
        "c,Cup,Title,Default Title,007,,Málaga,not stocked,not stocked,not stocked,not stocked,\n"
        "c,Cup,Title,Default Title,007,,Van,0,0,8,8,\n"
        "p,Pot,Title,Default Title,POT,,Málaga,0,1,-3,-2,\n"
        "l,Lid,Title,Default Title,,,Málaga,0,0,1,1,\n",
        {4: {"007": 6}, 0: {"POT": 0}},
    ),
    "Shopify, available only": (
        "Shopify",
        "SKU,Location,Available (not editable),On hand (current)\n007,Puerto,1,4\n",
        {4: {"007": 1}},
    ),
    "Shopify, wide": (
        "Shopify",
        SHOPIFY_WIDE + "Puerto,Warehouse\nc,Cup,Size,S,CUP,,,5,0\nc,,,L,MUG,,,not stocked,4\n",
        {4: {"CUP": 5}},
    ),
    "Shopify, one location": (
        "Shopify",
        SHOPIFY_WIDE + "12 High St\nc,Cup,Size,S,CUP,,,5\n",
        {None: {"CUP": 5}},
    ),
    "Shopify products": (
        "Shopify",
        SHOPIFY_PRODUCTS,
        {None: {"SOCK-S": 3, "SOCK-L": 0, "OLD-S": 0, "OLD-L": 0}},
    ),
    "WooCommerce": ("WooCommerce", WOOCOMMERCE, {None: {"BAG": 9, "SOON": 0}}),
    "WooCommerce, Spanish": (
        "WooCommerce",
        "ID,Tipo,SKU,Nombre,¿En inventario?,Inventario\n1,simple,TE,Té,1,30\n",
        {None: {"TE": 30}},
    ),
    "Square": (
        "Square",
        "Token,Item Name,Variation Name,SKU,Enabled Puerto,Current Quantity Puerto,"
        "New Quantity Puerto,Stock Alert Enabled Puerto,Enabled Malaga,Current Quantity Malaga\n"
        "T1,Cup,Regular,CUP,Y,5,,N,N,3\nT2,Cup,Tall,TALL,Y,5,2,N,Y,\nT3,Tea,Regular,TEA,Y,,,,Y,\n",
        {4: {"CUP": 5, "TALL": 2}, 0: {"CUP": 0}},
    ),
    "Square, Spanish": (
        "Square",
        "Token,Nombre del artículo,Nombre de la variante,SKU,Cantidad actual Puerto\nT,Té,,TE,5\n",
        {4: {"TE": 5}},
    ),
    "Loyverse": (
        "Loyverse",
        "Handle,SKU,Name,Sold by weight,Track stock,In stock [Puerto],Low stock [Puerto]\n"
        "c,1,Cup,N,Y,15.000,2.000\nw,2,Wrap,N,N,,\nw,3,,,,,\nTotal,6,,,,15.000,\n",
        {4: {"1": 15}},
    ),
    "Loyverse, Spanish": (
        "Loyverse",
        "Handle;REF;Nombre;Vendido por peso;Seguir el Inventario;En inventario [Málaga]\n"
        "t;1;Té;N;Y;7,000\n",
        {0: {"1": 7}},
    ),
    "Vend": (
        "Vend",
        "id,handle,sku,composite_sku,name,active,track_inventory,inventory_Puerto,"
        "reorder_point_Puerto,inventory_Off_Site\n"
        "a,cup,CUP,,Cup,1,1,4,1,9\nb,set,SET,,Set,1,0,0,,0\nb,set,SET,CUP,,,,,,\n",
        {4: {"CUP": 4}},
    ),
    "Magento sources": (
        "Magento",
        "source_code,sku,status,quantity\npuerto,007,1,9.0000\npuerto,008,0,2.0000\n",
        {4: {"007": 9, "008": 0}},
    ),
    "Magento products": (
        "Magento",
        "sku,store_view_code,product_type,name,product_online,qty,is_in_stock\n"
        "CUP,,simple,Cup,1,4.0000,1\nCUP,es,simple,Taza,1,,\nSET,,bundle,Set,1,0,1\n"
        "OFF,,simple,Off,2,3,1\n",
        {None: {"CUP": 4, "OFF": 0}},
    ),
    "Tiendanube": (
        "Tiendanube",
        "Identificador de URL;Nombre;Valor de propiedad 1;Stock;SKU;Mostrar en tienda\n"
        "a;Buzo;M;4;BZ-M;SI\na;;L;;BZ-L;\nb;Gorro;M;2;G-M;NO\nb;;L;3;G-L;\n",
        {None: {"BZ-M": 4, "G-M": 0, "G-L": 0}},
    ),
    "Etsy": (
        "Etsy",
        "TITLE,QUANTITY,VARIATION 1 VALUES,SKU\nRing,2,,RING\nPin,9,,\n",
        {None: {"RING": 2}},
    ),
    "eBay": (
        "eBay",
        "Item number,Title,Variation details,Custom label (SKU),Available quantity\n"
        "111,Cap,Size=S;L,CAP,5\n111,Cap,Size=S,CAP-S,2\n111,Cap,Size=L,CAP-L,3\n222,Pin,,,1\n",
        {None: {"CAP-S": 2, "CAP-L": 3}},
    ),
    "eBay, Spanish": (
        "eBay",
        "Número de artículo;Título;Etiqueta personalizada (SKU);Cantidad disponible\n11;Té;TE;2\n",
        {None: {"TE": 2}},
    ),
    "a column for each store": (
        None,
        "sku,Málaga,Stock Puerto,Warehouse\nA,1,2,0\nB,,-3,4\nTotal,1,2,4\n",
        {0: {"A": 1}, 4: {"A": 2, "B": 0}},
    ),
    "committed units": (None, "sku,on hand,committed\nA,5,2\n", {None: {"A": 3}}),
    "available units": (None, "sku,available,committed\nA,5,2\n", {None: {"A": 5}}),
    "a total of all stores": (None, "sku,qty,store\nA,5,0\nTotal,5,\n", {0: {"A": 5}}),
    "a blank among the states": (
        "Shopify",
        SHOPIFY + "c,Cup,,,A,,Puerto,,2,6,11,\n",
        {4: {"A": 6}},
    ),
    "a negative level": (None, "sku,stock\nA,-2\n", {None: {"A": 0}}),
    "three decimals": (None, "sku,qty\nA,12.000\nB,0.000\n", {None: {"A": 12, "B": 0}}),
}

ORDERS = {
    "Shopify": (
        "Name,Financial Status,Fulfillment Status,Lineitem quantity,Lineitem name,Lineitem sku,"
        "Lineitem fulfillment status\n"
        "#1,paid,fulfilled,1,Tip,,pending\n#1,,,5,Cup,CUP,pending\n"
        "#2,refunded,unfulfilled,1,Cup,CUP,pending\n#3,voided,unfulfilled,1,Cup,CUP,pending\n"
        "#4,paid,partial,1,Tip,,pending\n#4,,,1,Pot,POT,fulfilled\n#4,,,2,Cup,CUP,pending\n"
    ),
    "WooCommerce": (
        "Order Number,Order Status,First Name (Billing),SKU,Quantity\n"
        "#3,Completed,Al,CUP,1\n#4,Processing,Bo,CUP,2\n#5,Failed,Cy,CUP,1\n"
    ),
    "Tiendanube": (
        "Número de orden;Estado de la orden;Estado del envío;Cantidad del producto;SKU\n"
        "#2;Cancelada;;1;CUP\n#3;Abierta;Enviado;1;CUP\n#3;;;1;POT\n#4;Abierta;;2;CUP\n"
    ),
    "Etsy": (
        "Quantity,Transaction ID,Listing ID,Date Shipped,Order ID,SKU\n"
        "1,91,55,01/02/26,#3,\n2,92,55,,#4,CUP\n"
    ),
    "eBay": (
        "Sales Record Number,Order Number,Item Number,Custom Label,Quantity,Shipped On Date\n"
        "1,#3,111,CUP,1,Jan-02-26\n2,#4,,,2,\n2,#4,111,CUP,1,\n2,#4,112,CUP,1,\n"
        "2,record(s) downloaded,\nSeller ID : someone\n"
    ),
    "": "order,sku,qty,status\n#2,CUP,1,Cancelled\n#3,CUP,1,enviado\n#4,CUP,2,paid\n",
}


@pytest.fixture
def path(tmp_path):
    def path(text):
        (file := tmp_path / "export").write_bytes(text.encode())
        return file

    return path


@pytest.fixture
def read(path):
    return lambda text, **how: read_stock(path(text), stores={0: "Málaga", 4: "Puerto"}, **how)


def units(file):
    return {store: table.quantities for store, table in file.by_store.items()}


def placed(file):
    return [order for ids, baskets in file.chunks(9) for order in zip(ids, baskets, strict=True)]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(("platform", "text", "expected"), STOCK.values(), ids=STOCK)
def test_stock_is_read_with_no_options(read, platform, text, expected, as_json):
    if as_json:
        delimiter = ";" if ";" in text.partition("\n")[0] else ","
        text = json.dumps(list(csv.DictReader(io.StringIO(text), delimiter=delimiter)))
    file = read(text)
    assert (file.as_json()["platform"], units(file)) == (platform, expected)


@pytest.mark.parametrize(("platform", "text"), ORDERS.items(), ids=ORDERS)
def test_only_what_is_still_to_be_filled_is_placed(path, platform, text):
    file = read_orders(path(text), max_quantity=9)
    assert placed(file) == [("#4", {"CUP": 2})]
    assert file.account.export.platform == platform
    assert any("#3" in note for note in file.notes)


def test_status_can_be_turned_off(path, read):
    file = read_orders(path(ORDERS["Shopify"]), max_quantity=9, columns={"status": ""})
    assert placed(file)[::3] == [("#1", {"CUP": 5}), ("#4", {"POT": 1, "CUP": 2})]
    assert units(read(SHOPIFY_PRODUCTS, columns={"status": ""}))[None]["OLD-L"] == 5


def test_goods_with_no_sku_reject_their_order(path):
    text = "Name,Lineitem quantity,Lineitem name,Lineitem sku\n#1,1,Cup,CUP\n#1,1,Pot,\n"
    assert list(read_orders(path(text), max_quantity=9, skip_invalid=True).rejected) == [0]


def test_an_import_says_what_it_saw_used_and_left_out(read):
    first, *notes = read(STOCK["Shopify, long"][1]).notes
    assert first.startswith("Read as the Shopify inventory export, using 'SKU' as the product")
    assert first.endswith("Not used: 'Option1 Name', 'HS Code'.")
    about = [note.rpartition(": ")[2] for note in notes]
    assert about == ["5 of 007.", "007.", "POT.", "row 6.", "'Van'."]


def test_a_count_takes_the_new_column_and_leaves_the_rest(read):
    text = SHOPIFY + "c,Cup,,,CUP,,Puerto,0,1,8,9,4\np,Pot,,,POT,,Puerto,0,0,7,7,\n"
    assert units(read(text, is_count=True)) == {4: {"CUP": 3}}
    assert units(read(text)) == {4: {"CUP": 3, "POT": 7}}
    as_it_stands = read(text, columns={"quantity": "On hand (current)"})
    assert units(as_it_stands) == {4: {"CUP": 9, "POT": 7}}
    plain = "sku,qty,new stock\nA,1,5\n"
    assert units(read(plain, is_count=True)) == {None: {"A": 5}}
    assert units(read(plain)) == {None: {"A": 1}}


def test_details_of_products(read):
    file = read(SHOPIFY_PRODUCTS)
    details = file.details
    assert details.labels["SOCK-S"] == "Sock-S"
    assert [details.names[key] for key in ("SOCK-L", "CARD")] == ["Sock (L, Blue)", "Card"]
    assert (details.barcodes, details.untracked) == ({"0012345678905": "SOCK-S"}, {"CARD"})
    assert any("3.6E+10 of SOCK-L" in note for note in file.notes)

    details = read(WOOCOMMERCE).details
    assert (details.parents, details.untracked) == ({"BAG-R": "BAG", "BAG-T": "BAG"}, {"WRAP"})
    assert [details.names[key] for key in ("BAG", "BAG-R", "BAG-T")] == [
        "Bag",
        "Bag - Red",
        "Bag (Tan)",
    ]
    assert read(STOCK["Square"][1]).details.untracked == {"TEA"}


def test_a_file_with_no_quantities_gives_details_alone(read):
    text = 'sku,nombre,talla,EAN,UPC\nA,Buzo,M,"00000017, 00000024",n/a\nB,,,00000031,99\nC,,,99,\n'
    file = read(text, needs_quantities=False)
    assert units(file) == {None: {}}
    assert (list(file.details.labels), file.details.names) == (["A", "B", "C"], {"A": "Buzo (M)"})
    assert file.details.barcodes == {"00000017": "A", "00000024": "A", "00000031": "B"}


def test_a_code_written_as_a_decimal_is_whole_unless_it_was_guarded(read, path, tmp_path):
    file = read("sku,qty\n17.0,1\n17.5,2\n")
    assert units(file) == {None: {"17": 1, "17.5": 2}}
    assert file.notes[1].endswith(": 17.0.")
    assert placed(read_orders(path("sku,qty\n17.0,1\n"), max_quantity=9)) == [("", {"17": 1})]
    write_table(own := tmp_path / "own.csv", ("product", "qty"), [("17.0", 1)])
    assert units(read_stock(own, stores={})) == {None: {"17.0": 1}}


@pytest.mark.parametrize(
    ("text", "columns", "why"),
    [
        ('TITLE,QUANTITY,VARIATION 1 VALUES,SKU\nTee,6,,"1,2"\n', {}, "row 2: .* several SKUs"),
        ('sku,qty\n"PIPE-1,5M",1\n"A-1, A-2",1\n', {}, "1 bad row.*row 3: .* several SKUs"),
        ("TITLE,QUANTITY,VARIATION 1 VALUES,SKU\nTee,6,,\n", {}, "none of its products has a SKU"),
        ("Item number,Variation details,Available quantity\n11,,1\n", {}, "eBay.*no product col"),
        (STOCK["WooCommerce, Spanish"][1], {"quantity": "¿En inventario?"}, "holds a yes or no"),
        ("sku,Shop floor,Warehouse\nA,7,4\n", {"quantity": "Shop floor"}, "or store ids"),
        (SHOPIFY_WIDE + "East,West\nc,Cup,,,CUP,,,1,2\n", {}, r"locations \(East, West\)"),
        ("sku,qty\nA,12.000\nB,0.000\nC,1.200.000\n", {}, "ambiguous"),
        (SHOPIFY + "c,Cup,,,A,,Puerto,n/a,2,6,11,\n", {}, "row 2: .*'n/a' is not a plain"),
        (ORDERS["Etsy"], {}, "Etsy orders export, not a stock file"),
        ("sku," + ",".join(f"c{n}" for n in range(60)) + ",Held\n", {}, "'c59', 'Held'"),
    ],
)
def test_what_cannot_be_read_rightly_is_refused(read, text, columns, why):
    with pytest.raises(BadInput, match=f"(?s){why}"):
        read(text, columns=columns)


def test_listings_are_not_sold_as_orders(path):
    with pytest.raises(BadInput, match="Etsy listings export, not an order file"):
        read_orders(path(STOCK["Etsy"][1]), max_quantity=9)
