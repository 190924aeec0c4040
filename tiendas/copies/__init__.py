"""Whom a store copies its ledger to, when it may answer, and how it stands at a start. No I/O."""
