"""Adds up every ledger again, and holds them against each other."""
