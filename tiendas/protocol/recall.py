"""What a store that has lost part of its ledger asks of the other stores."""

from typing import Literal

from tiendas.model.records import Credit, Note
from tiendas.model.values import Name, Number, Transfer, Value


class Recall(Value, frozen=True, tag="Recall"):
    """Asks for one page of what the other's ledger says of the asker."""

    loss: Number
    about: Literal["transfers", "returns"]
    after: Number
    within_s: float  # a channel that was in use since this long ago may have sold there


class Recollection(Value, frozen=True, tag="Recollection"):
    asked: Recall
    next: Number | None
    channels: list[Name]
    transfers: list[Transfer] = []
    notes: list[Note] = []  # of goods that came back at the asker
    returns: list[Credit] = []  # of goods that it had sold
