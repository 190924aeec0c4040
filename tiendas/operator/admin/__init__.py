"""Looking after a chain: its stores, keys, backups and health."""
