"""Follows a running chain, for the console, the metrics and `status --watch`."""
