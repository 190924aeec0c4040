"""The JSON API under /api, which tills and the pages both call."""
