"""What a store carries for its jobs process, unread: on the network, and through the side door."""

from typing import Annotated

from msgspec import Meta

from tiendas.model.values import Number, StoreId, Value

MAX_MAIL_BYTES = 2**19
MAX_JOBS_REQUEST_BYTES = 2**21


class Mail(Value, frozen=True, tag="Mail"):
    """From one store's jobs process to another's. It may be lost, repeated or late."""

    body: Annotated[bytes, Meta(max_length=MAX_MAIL_BYTES)]


class AskJobs(Value, frozen=True, tag="AskJobs"):
    body: Annotated[bytes, Meta(max_length=MAX_JOBS_REQUEST_BYTES)]


class JobsAnswer(Value, frozen=True, tag="JobsAnswer"):
    body: bytes


# Between a store and its own jobs process


class Posted(Value, frozen=True, tag="Posted"):
    store: StoreId  # the other one
    body: bytes


class Call(Value, frozen=True, tag="Call"):
    """An operator's request, or the answer to it."""

    caller: tuple[Number, Number]  # the operator, and its command's number
    body: bytes


class InTouch(Value, frozen=True, tag="InTouch"):
    """How the store stands with the network. It is told at each change."""

    is_cut: bool
    silent: list[int]
    copied: bool | None = None  # None just after a start


class Said(Value, frozen=True, tag="Said"):
    """A line for the store's log."""

    text: str
    warning: bool = False
    fatal: bool = False  # why the jobs process is about to end
