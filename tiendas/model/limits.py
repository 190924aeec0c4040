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


MEGABYTE = 2**20

MAX_FILE_BYTES = 512 * MEGABYTE
MAX_ROWS = 20_000_000
MAX_MISSHAPEN_ROWS = 100_000  # past this a file is no table, and its faults would fill the memory
MAX_JSON_VALUES = 6_000_000  # in one object or row, which is held whole
MAX_COLUMNS = 16_384  # as many as a spreadsheet has
MAX_CELL_CHARS = 4 * MEGABYTE  # product exports carry whole web pages as descriptions
MAX_TITLE_ROWS = 100
MAX_WORKBOOK_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_WORKBOOK_MEMORY_BYTES = 3072 * MEGABYTE
MAX_WORKBOOK_READ_S = 180
