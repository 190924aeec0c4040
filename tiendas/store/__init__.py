"""The store process: its actors, its server and its database."""
