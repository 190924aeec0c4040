"""The `tiendas` command, and what every command shares."""
