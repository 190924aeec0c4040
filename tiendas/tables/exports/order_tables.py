"""Files of orders. Any field but the order, the product and the quantity is there for the rules."""

from tiendas.tables.exports import usual
from tiendas.tables.exports.table import BLANK, FILLED, NO, Effect, Export, RowRule

_ORDER = (
    "order, order id, order no, order number, order ref, order reference, pedido, id pedido,"
    "pedido id, nº pedido, n pedido, nro pedido, núm pedido, número pedido, código pedido,"
    "orden, id orden, nº orden, número orden"
)

_CANCELLED = "Cancelled orders were left out"
_UNPAID = "Refunded, voided and failed orders were left out"
_SHIPPED = "Orders that are already shipped were left out"
_STATES = {
    _CANCELLED: "cancell?ed|restocked|cancelad[oa]",
    _UNPAID: "refunded|voided|expired|failed|(reembolsad|anulad|rechazad|vencid|fallid)[oa]",
    _SHIPPED: "fulfilled|shipped|delivered|(enviad|entregad|retirad)[oa]",
}
_CLOSED = (
    RowRule(Effect.CLOSED, _CANCELLED, {"cancelled": FILLED}),
    *(
        RowRule(Effect.CLOSED, note, {field: words})
        for note, words in _STATES.items()
        for field in ("status", "payment", "shipping")
    ),
    RowRule(Effect.CLOSED, _SHIPPED, {"shipped": FILLED}),
)
_NO_GOODS = "Left out, as tips or other lines with no goods"
_STATE_COLUMNS = {
    "status": "order status, estado del pedido, estado de la orden; status, estado",
    "payment": "financial status, payment status, estado del pago",
    "shipping": "fulfillment status, shipping status, estado del envío",
    "cancelled": "cancelled at, canceled at",
}

PLAIN_ORDERS = Export(
    "",
    "orders",
    marks=(),
    columns={
        "product": usual.PRODUCT,
        "quantity": "lineitem quantity, quantity ordered, qty ordered, cantidad pedida;"
        + usual.QUANTITY,
        "order": f"{_ORDER}; invoice, invoice no, invoice number, invoice id, factura, nº factura,"
        "número factura; ticket, nº ticket",
        **_STATE_COLUMNS,
    },
    rules=_CLOSED,
)

_SHOPIFY = Export(
    "Shopify",
    "orders",
    marks=("lineitem sku",),
    columns={
        "order": f"{_ORDER}; name",
        "product": "lineitem sku",
        "quantity": f"lineitem quantity; {usual.QUANTITY}",
        **_STATE_COLUMNS,
        "line": "lineitem name",
        "line_status": "lineitem fulfillment status",
        "is_goods": "lineitem requires shipping",
    },
    rules=(
        *_CLOSED,
        RowRule(Effect.SKIP, _NO_GOODS, {"product": BLANK, "line": "tip|propina"}),
        RowRule(Effect.SKIP, _NO_GOODS, {"product": BLANK, "is_goods": NO}),
        RowRule(
            Effect.SKIP,
            "Lines that are already shipped were left out",
            {"line_status": "fulfilled"},
        ),
        RowRule(
            Effect.DOUBTFUL,
            "Check these, as the file does not say which units were refunded",
            {"payment": "partially.refunded"},
        ),
    ),
)

# WooCommerce has no export of orders. These are the headings that its export plug-ins write.
_WOOCOMMERCE = Export(
    "WooCommerce",
    "orders",
    marks=("order status + first name (billing), email (billing), quantity (- refund)",),
    columns={
        "order": "order number; order id",
        "product": "sku",
        "quantity": "quantity (- refund); quantity",
        "status": "order status",
    },
    rules=(*_CLOSED, RowRule(Effect.CLOSED, _SHIPPED, {"status": "completed|completado"})),
)

_TIENDANUBE = Export(
    "Tiendanube",
    "orders",
    marks=("número de orden + cantidad del producto",),
    columns={
        "order": "número de orden",
        "product": "sku",
        "quantity": "cantidad del producto",
        **_STATE_COLUMNS,
        "cancelled": "fecha y hora de cancelación",
        "is_goods": "producto físico",
    },
    rules=(*_CLOSED, RowRule(Effect.SKIP, _NO_GOODS, {"product": BLANK, "is_goods": NO})),
)

_ETSY = Export(
    "Etsy",
    "orders",
    marks=("listing id + transaction id + order id",),
    columns={
        "order": "order id",
        "product": "sku",
        "quantity": "quantity",
        "shipped": "date shipped, date posted, date dispatched",
    },
    rules=_CLOSED,
)

_EBAY = Export(
    "eBay",
    "orders",
    marks=("sales record number, número de registro de venta, número del historial de ventas",),
    columns={
        "order": "order number, número de pedido; sales record number",
        "product": usual.EBAY_SKU,
        "quantity": "quantity, cantidad",
        "shipped": "shipped on date, dispatched on date, posted on date, fecha de envío",
        "listing": "item number, número de artículo",
    },
    rules=(
        *_CLOSED,
        RowRule(Effect.SKIP, "Left out, as they add up other rows", {"listing": BLANK}),
    ),
)

ORDER_EXPORTS = (_SHOPIFY, _WOOCOMMERCE, _TIENDANUBE, _ETSY, _EBAY)
