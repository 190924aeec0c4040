"""Whose name goes into a ledger."""

import getpass
import os

from tiendas.model.ids import clean_id


def author_or_login(author: str | None) -> str:
    return clean_id(author or os.environ.get("TIENDAS_AUTHOR") or _login(), "author")


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "operator"
