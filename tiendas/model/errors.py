"""The failures that reach a person or a program, and the codes that name them."""

from enum import StrEnum, auto

from msgspec import Struct


class ReasonCode(StrEnum):
    """Why something failed or is unfinished. Journals store these, so a value never changes.

    docs/codes.md says what each means. A comment lists the `Facts` that come with it.
    """

    UNSPECIFIED = auto()
    BAD_INPUT = auto()
    REFUSED = auto()
    NO_ANSWER = auto()  # stores; the ref, if a write may have been carried out
    STORAGE = auto()
    FORBIDDEN = auto()
    OVERLOADED = auto()
    NEEDS_RECONCILE = auto()

    # Web orders
    OTHER_LINES = auto()
    UNKNOWN_ORDER = auto()  # order
    STORES_CLOSED = auto()
    BUSY = auto()
    OFFER_LAPSED = auto()
    CONFIRM_AGAIN = auto()
    SHORT = auto()  # order, lines
    DATA_LOST = auto()  # order
    CANNOT_SETTLE = auto()  # order
    NOT_OPEN = auto()
    TOO_FEW_TO_ADD = auto()
    ALREADY_HANDED = auto()
    SPLIT_ORDER = auto()
    AMENDED_SINCE = auto()

    # Products
    UNKNOWN_PRODUCT = auto()  # lines, at a store
    DISCONTINUED = auto()
    OVER_MAX_QUANTITY = auto()
    NAME_TAKEN = auto()

    # Any write at a store
    NEEDS_REF = auto()
    REF_REUSED = auto()  # ref
    MISDIRECTED = auto()
    NOT_AWAITED = auto()  # channels
    STALE = auto()  # lines

    # The counter
    NEEDS_REASON = auto()
    NOT_WAITING = auto()  # order
    SEVERAL_ORDERS = auto()  # order, channels
    NOT_PAID = auto()  # order
    EXPIRED = auto()  # order
    MORE_THAN_WAITING = auto()  # order, lines
    NOT_TO_PUT_BACK = auto()  # order
    TO_BE_SHIPPED = auto()  # order
    TO_BE_COLLECTED = auto()  # order

    # Returns. `order` is the order's id or the counter sale's ref.
    NOT_SOLD = auto()  # order, where the store knows it
    SEVERAL_SALES = auto()  # order, stores, channels
    SELLER_RETIRED = auto()  # order, stores
    ALREADY_RETURNED = auto()
    MORE_THAN_SOLD = auto()  # lines

    # Deliveries, counts and transfers
    TOO_MANY_UNITS = auto()  # lines
    UNUSUAL_QUANTITY = auto()  # lines
    CORRECTED_FILE = auto()
    SIMILAR_DELIVERY = auto()
    UPLOAD_LOST = auto()
    TOO_FEW_TO_WRITE_OFF = auto()  # lines
    COUNT_NEEDS_TIME = auto()  # lines
    COUNT_TOO_OLD = auto()
    EMPTY_TRANSFER = auto()
    TOO_FEW_TO_SEND = auto()  # lines
    UNKNOWN_TRANSFER = auto()  # transfer
    ALREADY_RECEIVED = auto()  # transfer
    CALLED_BACK = auto()  # transfer
    CONTENTS_UNKNOWN = auto()  # transfer
    MORE_THAN_SENT = auto()  # transfer, lines


class Facts(Struct, frozen=True, omit_defaults=True):
    """What a failure is about, for whoever words it for another reader."""

    stores: tuple[int, ...] = ()  # the one that refused, or those that were silent
    order: str | None = None
    transfer: str | None = None
    ref: str | None = None
    channels: tuple[str, ...] = ()
    lines: dict[str, int] = {}  # the units that the message lists


class TiendasError(Exception):
    """Something was refused or could not be finished. The message tells an operator what to do."""

    exit_status = 1
    code = ReasonCode.UNSPECIFIED
    facts = Facts()

    def __init__(
        self, message: object = "", code: ReasonCode | None = None, facts: Facts | None = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.facts = facts or self.facts


class BadInput(TiendasError):
    """A file, an argument or a setting is wrong. Nothing was changed."""

    exit_status = 2
    code = ReasonCode.BAD_INPUT


class Refused(TiendasError):
    """A store understood the request and said no. Nothing was changed."""

    code = ReasonCode.REFUSED


class Forbidden(Refused):
    """A user lacks a grant."""

    code = ReasonCode.FORBIDDEN


class NoAnswer(TiendasError):
    """A store stayed silent, so the request may or may not have been carried out."""

    code = ReasonCode.NO_ANSWER


class StorageError(TiendasError):
    """A database could not be opened, read or written."""

    code = ReasonCode.STORAGE
