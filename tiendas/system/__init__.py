"""Sockets, SQLite, durable files, clocks and the terminal."""
