"""The sizes past which input is refused."""

MAX_ORDER_LINES = 5_000
MAX_PRODUCT_CHARS = 100
MAX_ID_CHARS = 200  # order ids, refs, channels and authors
MAX_TEXT_CHARS = 500  # product names and reasons
MAX_UNITS = 10**12  # of one product, in any one movement
MAX_PRODUCTS = 2_000_000  # in one delivery, count or stock file
MAX_STORES = 256
MAX_STORE_ID = 9_999
MAX_HOLD_S = 366 * 24 * 3600
