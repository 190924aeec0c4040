"""Why a datagram was thrown away."""

from enum import StrEnum


class Drop(StrEnum):
    SIZE = "bad_size"
    VERSION = "other_version"
    RECIPIENT = "other_recipient"
    SEAL = "bad_seal"
    REPLAY = "replayed"
    MALFORMED = "malformed"
    TOO_LONG = "too_long"
    FORBIDDEN = "forbidden"
    STRANGER = "unlisted_store"
    OVERFLOW = "overflow"


class BadDatagram(Exception):
    """The sender's mistake, never ours. It is counted and not answered."""

    def __init__(self, reason: Drop) -> None:
        super().__init__(reason)
        self.reason = reason
