"""Which journal speaks for a channel at a store, and what that store has lost."""

from tiendas.model.values import Number, Text, Utc, Value


class Incarnation(Value, frozen=True):
    """One spell of a journal's use. Two copies of a journal never begin the same one."""

    id: Number = 0  # random; 0 is whatever came before the journal's first
    rank: Number = 0  # raised by each rebuild, which has read all that lower ranks had kept
    home: Text = ""  # where the journal is, in words
    file: Number = 0  # differs in a copy of it, and after a reboot


class Holder(Value, frozen=True):
    """How far a channel has got at one store."""

    journal: Number
    incarnation: Incarnation
    decision: Number  # the highest that the store has kept


class Loss(Value, frozen=True):
    """One time that a store learnt that its ledger lacks something."""

    id: Number
    through: Number  # where the ledger ended when the store started
    forked: bool  # it has traded since, so what is missing may lie anywhere
    complete: bool  # only web orders can be missing
    position: Number  # where this was recorded
    at: Utc
    empty: bool  # no product was left, so nobody can list what is to be counted
