"""Watchers' files, templates and destinations."""
