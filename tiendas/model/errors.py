"""The failures that reach a person, each with its exit status."""


class TiendasError(Exception):
    """Something was refused or could not be finished. The message says what to do."""

    exit_status = 1


class BadInput(TiendasError):
    """A file, an argument or a setting is wrong. Nothing was changed."""

    exit_status = 2


class Refused(TiendasError):
    """A store understood the request and said no. Nothing was changed."""


class NoAnswer(TiendasError):
    """A store stayed silent, so the request may or may not have been carried out."""


class StorageError(TiendasError):
    """A database could not be opened, read or written."""
