"""The config folder: the network file, keys and users."""
