"""The jobs process and its workers."""
