"""Headings that mean the same in any file."""

BARCODE = "barcode, barcodes, ean, ean13, upc, gtin, isbn, código barras, códigos barras"
PRODUCT = (
    "sku, lineitem sku, variant sku, product sku, item sku, seller sku, custom label (sku);"
    "stock code, product id, product code, item id, item code, item number, item no, id producto,"
    "producto id, id artículo, código producto, código artículo, cod producto, cod artículo;"
    "code, código, cod, referencia;"
    "product, products, producto, productos, item, article, artículo, artículos, ref, reference;"
    + BARCODE
)
QUANTITY = "quantity, qty, units, cantidad, cant, unidades, uds, ud, unid, piezas"
ON_HAND = "on hand, on hand (current), quantity on hand, qty on hand, stock on hand"
IN_STOCK = (
    "stock, stock actual, stock quantity, existencias, existencia, inventory, inventario,"
    "variant inventory qty"
)
_AVAILABLE = (
    "available, disponible, disponibles, available quantity, quantity available,cantidad disponible"
)
AVAILABLE = f"{_AVAILABLE}; in stock, en stock, en inventario, en existencia, en existencias"
FOR_SALE = f"{_AVAILABLE}, available (not editable), disponible (no editable)"
# A level can fall below zero where it is kept. A delivered or counted quantity cannot.
LEVELS = f"{ON_HAND}, {IN_STOCK}, {AVAILABLE}"
# These name a place, so they may as well head that place's quantities.
PLACES = "location, warehouse, almacén, depósito"
TRACKED = "track stock, track inventory, tracked, seguir el inventario"
YES_OR_NO = f"{TRACKED}, is in stock, manage stock"
SKU_WORDS = ("sku", "customlabel", "etiquetapersonalizada")
EBAY_SKU = "custom label (sku), custom label, etiqueta personalizada (sku), etiqueta personalizada"
