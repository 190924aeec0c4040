"""Files of stock and products.

Beside the fields that `--map` names, a table may have:
  counted                 typed beside the quantity, which it replaces
  committed, unavailable  units of the quantity that are not for sale; or else
  available               those that are
  option1..3              size, colour and so on, for the name
  barcode2..3             more columns of barcodes
  family                  what the variants of one product share
  parent, id              the product whose stock a variant draws on, by its SKU or as id:17
Any other field is there for the rules.
"""

from tiendas.tables.exports import usual
from tiendas.tables.exports.table import BLANK, FILLED, NO, YES, Effect, Export, RowRule

NO_SKU = RowRule(
    Effect.SKIP, "Left out, with no SKU (--map product= names another column)", {"product": BLANK}
)


def _no_product(what: str, **when: str) -> RowRule:
    return RowRule(Effect.SKIP, f"Left out, as {what}", when)


def _untracked(**when: str) -> RowRule:
    return RowRule(Effect.UNTRACKED, "No stock was read, as it is not tracked", when)


def _off_sale(**when: str) -> RowRule:
    note = "Read as 0, as they are not for sale there (--map status= reads their units)"
    return RowRule(Effect.OFF_SALE, note, when)


def _numbered(field: str, headings: str) -> dict[str, str]:
    return {f"{field}{n}": headings.replace("#", str(n)) for n in (1, 2, 3)}


_NOT_STOCKED = RowRule(
    Effect.NO_STOCK,
    "Left out where they are not stocked",
    {"quantity": "not stocked|no almacenado|sin almacenar"},
)
_GROUPS = "they only group other products"

PLAIN_STOCK = Export(
    "",
    "stock",
    marks=(),
    columns={
        "product": f"{usual.PRODUCT}; id",
        "quantity": f"{usual.ON_HAND}; {usual.QUANTITY}, {usual.IN_STOCK}, count, counted,"
        f"recuento, conteo, received, recibido; {usual.AVAILABLE}",
        "committed": "committed, comprometido",
        "unavailable": "unavailable, no disponible",
        "store": "store, store id, shop, branch, source code, tienda, id tienda, local, id local,"
        f"sucursal; store name, {usual.PLACES}",
        "name": "name, product name, item name, nombre, nombre producto, nombre artículo;"
        "title, título; product, producto, item, artículo; description, descripción",
        "safety": "safety, safety stock, stock seguridad, seguridad",
        "option1": "size, talla, talle, tamaño",
        "option2": "colour, color",
        **dict.fromkeys(("barcode", "barcode2", "barcode3"), usual.BARCODE),
        "tracked": usual.TRACKED,
    },
    rules=(_NOT_STOCKED, _untracked(tracked=NO)),
    by_location={"quantity": ", stock, qty, quantity, on hand, cantidad, existencias, inventario"},
)

# In a delivery, "New stock" could be the level that it leads to.
_NEW = "new quantity, new qty, new count, new stock, nueva cantidad, cantidad nueva, nuevo stock"
PLAIN_COUNT = PLAIN_STOCK._replace(columns={**PLAIN_STOCK.columns, "counted": _NEW})

_SHOPIFY_VARIANT = {
    "product": "sku, variant sku",
    "name": "title, título",
    "family": "handle, url handle, identificador",
    **_numbered("option", "option# value, valor de la opción #, valor de opción #"),
    "barcode": "variant barcode, variant barcodes, barcode, código de barras",
}

_SHOPIFY_INVENTORY = Export(
    "Shopify",
    "inventory",
    marks=(
        "on hand (current), on hand (new), available (not editable), disponible (no editable)",
        "handle, identificador + location, ubicación, sucursal"
        "+ on hand, available, en existencias, disponible",
    ),
    columns={
        **_SHOPIFY_VARIANT,
        "quantity": "on hand (current), on hand, en existencias (actual), en existencias;"
        "available (not editable), available, disponible (no editable), disponible; on hand (new)",
        "counted": "on hand (new), en existencias (nuevo)",
        "committed": "committed (not editable), committed, comprometido (no editable),comprometido",
        "unavailable": "unavailable (not editable), unavailable, no disponible (no editable),"
        "no disponible",
        "available": "available (not editable), available, disponible (no editable), disponible",
        "store": "location, ubicación, sucursal",
    },
    rules=(NO_SKU, _NOT_STOCKED),
    inherited=("name",),
)

_SHOPIFY_WIDE_INVENTORY = Export(
    "Shopify",
    "inventory",
    marks=("handle, identificador + sku + hs code, coo, código sa",),
    columns=_SHOPIFY_VARIANT,
    rules=(NO_SKU, _NOT_STOCKED),
    by_location={"quantity": ""},
    not_locations="option1 name, option2 name, option3 name, nombre de la opción 1,"
    "nombre de la opción 2, nombre de la opción 3, hs code, coo, código sa, país de origen,"
    "bin name",
    inherited=("name",),
)

_SHOPIFY_PRODUCTS = Export(
    "Shopify",
    "products",
    marks=("handle + variant sku", "url handle + sku"),
    columns={
        **_SHOPIFY_VARIANT,
        "quantity": "variant inventory qty, inventory quantity",
        "tracker": "variant inventory tracker, inventory tracker",
        "gift_card": "gift card",
        "image": "image src, product image url",
        "price": "variant price, price",
        "status": "status",
    },
    rules=(
        _no_product("they only add an image", product=BLANK, price=BLANK, image=FILLED),
        _no_product("they only add an image", product=BLANK, quantity=BLANK, image=FILLED),
        NO_SKU,
        _off_sale(status="draft|archived"),
        _untracked(gift_card=YES),
        _untracked(tracker=BLANK),
        _untracked(quantity=BLANK),
    ),
    inherited=("name", "status", "gift_card"),
)

_WOO_IN_STOCK = "in stock?, ¿en inventario?, ¿en stock?, ¿en existencia?, ¿hay existencias?"
_WOO_STOCK = "stock, inventario, existencias"
_WOOCOMMERCE = Export(
    "WooCommerce",
    "products",
    marks=(
        f"{_WOO_IN_STOCK} + {_WOO_STOCK}",
        "type, tipo + visibility in catalog, visibilidad en el catálogo",
    ),
    columns={
        "product": "sku",
        "quantity": _WOO_STOCK,
        "name": "name, nombre",
        **_numbered("option", "attribute # value(s), valor(es) del atributo #"),
        "barcode": "gtin upc ean or isbn, gtin upc ean o isbn, " + usual.BARCODE,
        "parent": "parent, superior, padre, principal",
        "id": "id",
        "type": "type, tipo",
        "status": "published, publicado",
        "in_stock": _WOO_IN_STOCK,
    },
    rules=(
        NO_SKU,
        _no_product(_GROUPS, type="(variable|grouped|external).*", quantity=BLANK),
        _off_sale(status="0|'?-1"),
        RowRule(Effect.ON_PARENT, "These draw on their parent's stock", {"quantity": "parent"}),
        _off_sale(in_stock=NO),
        _untracked(quantity=BLANK),
    ),
    is_variant={"type": "variation.*"},
)

_SQUARE = Export(
    "Square",
    "items",
    marks=(
        "token, reference handle, referencia, identificador"
        "+ variation name, nombre de la variante, nombre de la variación",
    ),
    columns={
        "product": "sku",
        "name": "item name, nombre del artículo",
        "option1": "variation name, nombre de la variante, nombre de la variación",
        "barcode": "gtin",
        "status": "archived, archivado",
    },
    rules=(NO_SKU, _off_sale(status=YES), _off_sale(enabled=NO), _untracked(quantity="|no")),
    by_location={
        "quantity": "current quantity, cantidad actual",
        "counted": "new quantity, nueva cantidad, cantidad nueva",
        "enabled": "enabled, activado, habilitado",
    },
)

_LOYVERSE = Export(
    "Loyverse",
    "items",
    marks=(
        "sold by weight, vendido por peso + track stock, seguir el inventario",
        "handle + sold by weight, vendido por peso, track stock, seguir el inventario",
    ),
    columns={
        "product": "sku, ref",
        "name": "name, nombre",
        "family": "handle",
        **_numbered("option", "option # value, opción # valor"),
        "barcode": "barcode, código de barras",
        "tracked": usual.TRACKED,
        "component": "sku of included item, ref del componente",
    },
    rules=(
        _no_product("they are parts of a composite", product=BLANK, component=FILLED),
        NO_SKU,
        _off_sale(enabled=NO),
        _untracked(tracked=NO),
    ),
    by_location={
        "quantity": "in stock, en inventario, en stock",
        "enabled": "available for sale, disponibles para la venta, disponible para la venta",
    },
    inherited=("name", "tracked"),
    has_decimals=True,
)

_VEND = Export(
    "Vend",
    "products",
    marks=("composite sku, variant option one value",),
    columns={
        "product": "sku",
        "name": "name",
        "option1": "variant option one value",
        "option2": "variant option two value",
        "option3": "variant option three value",
        "component": "composite sku",
        "tracked": usual.TRACKED,
        "status": "active",
    },
    rules=(
        _no_product("they are parts of a composite", component=FILLED),
        NO_SKU,
        _off_sale(status=NO),
        _untracked(tracked=NO),
    ),
    by_location={"quantity": "inventory"},
    has_decimals=True,
)

_MAGENTO_SOURCES = Export(
    "Magento",
    "stock sources",
    marks=("source code + sku + status + quantity",),
    columns={"product": "sku", "quantity": "quantity", "store": "source code", "status": "status"},
    rules=(_off_sale(status=NO),),
)

_MAGENTO_PRODUCTS = Export(
    "Magento",
    "products",
    marks=("sku + attribute set code, store view code",),
    columns={
        "product": "sku",
        "quantity": "qty",
        "name": "name",
        "barcode": usual.BARCODE,
        "view": "store view code",
        "type": "product type",
        "status": "product online",
        "in_stock": "is in stock",
        "tracked": "manage stock",
        "as_configured": "use config manage stock",
    },
    rules=(
        _no_product("they repeat a product for one store view", view=FILLED, quantity=BLANK),
        _no_product(_GROUPS, type="configurable|grouped|bundle"),
        NO_SKU,
        _off_sale(status="0|2"),
        _untracked(tracked=NO, as_configured=NO),
        _off_sale(in_stock=NO),
    ),
)

_TIENDANUBE = Export(
    "Tiendanube",
    "products",
    marks=("identificador de url",),
    columns={
        "product": "sku",
        "quantity": "stock",
        "name": "nombre",
        "family": "identificador de url",
        **_numbered("option", "valor de propiedad #"),
        "barcode": "código de barras",
        "status": "mostrar en tienda",
    },
    rules=(NO_SKU, _off_sale(status=NO), _untracked(quantity="|-|∞")),
    by_location={"quantity": "stock"},
    inherited=("name", "status"),
)

_ETSY = Export(
    "Etsy",
    "listings",
    marks=("variation 1 values, variación 1 valores, valores de la variación 1",),
    columns={"product": "sku", "quantity": "quantity, cantidad", "name": "title, título"},
    rules=(NO_SKU,),
    lists_skus=True,
)

_EBAY = Export(
    "eBay",
    "listings",
    marks=(
        "item number, item id, número de artículo"
        "+ available quantity, quantity available, cantidad disponible"
        f"+ {usual.EBAY_SKU}, variation details, detalles de la variante",
    ),
    columns={
        "product": usual.EBAY_SKU,
        "quantity": "available quantity, quantity available, cantidad disponible",
        "name": "title, item title, título",
        "family": "item number, item id, número de artículo",
        "option1": "variation details, relationship details, detalles de la variante",
        "barcode": "p:upc",
        "barcode2": "p:ean",
        "barcode3": "p:isbn",
    },
    rules=(_no_product("they add up a listing's variations", option1=".*=.*;.*"), NO_SKU),
    inherited=("name",),
)

STOCK_EXPORTS = (
    _SHOPIFY_INVENTORY,
    _SHOPIFY_WIDE_INVENTORY,
    _SHOPIFY_PRODUCTS,
    _SQUARE,
    _LOYVERSE,
    _VEND,
    _WOOCOMMERCE,
    _MAGENTO_SOURCES,
    _MAGENTO_PRODUCTS,
    _TIENDANUBE,
    _ETSY,
    _EBAY,
)
