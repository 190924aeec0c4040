"""Sealing, fragments and resends. No I/O."""
