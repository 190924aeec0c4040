"""How much of a stock or order file is read before it is refused."""

MEGABYTE = 2**20

MAX_FILE_BYTES = 512 * MEGABYTE
MAX_ROWS = 20_000_000
MAX_COLUMNS = 16_384  # as many as a spreadsheet has
MAX_CELL_CHARS = 4 * MEGABYTE  # product exports carry whole web pages as descriptions
MAX_TITLE_ROWS = 100
MAX_WORKBOOK_UNPACKED_BYTES = 1024 * MEGABYTE
MAX_WORKBOOK_MEMORY_BYTES = 3072 * MEGABYTE
MAX_WORKBOOK_READ_S = 180
