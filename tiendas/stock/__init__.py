"""The Guardian's rules: products, locks, reservations and ledger entries. No I/O."""
