"""Ids, baskets, reservations, ledger records, limits and errors. No I/O."""
