"""A tag that has been stored is part of the format, whatever its class is called."""

from typing import get_args

import pytest

from tiendas.jobs.model.peer_messages import StartAttempt
from tiendas.model import records
from tiendas.model.values import tag_of
from tiendas.protocol import commands

# By the union that reads them. Commands are stored too, as the digests of their refs.
STORED = {
    "records": (
        records.Record,
        "Started Moved Described Kept Changed PutBack Returned Shipped Note NoteDelivered Bound "
        "ClockSet Staged Accepted PartBooked Frozen Thawed Vouched Recalled Credited "
        "Remembered CameBack",
    ),
    "notes": (records.Note.__annotations__["news"], "Credit Shipment"),
    "answers": (
        commands.Outcome,
        "Reservations Transfers Sale ReturnTaken Adjusted Booking Done ProductsEdited",
    ),
    "commands": (
        commands.Action,
        "Sell Pickup Return MarkReady MarkPutBack Receive Count Describe SendTransfer "
        "WriteOff ReturnUnreceipted CallBack ReceiveTransfer Deliver Remembered "
        "EditProduct LoadProducts",
    ),
    "attempts": (StartAttempt | None, "Start"),
}


@pytest.mark.parametrize("kind", STORED)
def test_every_stored_tag_is_still_read(kind):
    union, stored = STORED[kind]
    known = {tag_of(shape) for shape in get_args(union) if shape is not type(None)}
    assert set(stored.split()) <= known
