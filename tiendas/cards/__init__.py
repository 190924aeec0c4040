"""The cards that every store holds, and how they spread. No I/O."""
