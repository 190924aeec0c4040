"""The config folder, and the stock and order files that people bring."""
