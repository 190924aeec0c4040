"""The promises, tested against a model of what left the shelves and of what callers were told.

The model shares no arithmetic with the rules that it checks.
"""
