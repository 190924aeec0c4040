"""Delegation around the ring. No I/O."""
