"""Secrets that a web process keeps in files."""

from pathlib import Path

from tiendas.model.errors import BadInput
from tiendas.settings.keys import new_key, write_keys

MIN_SECRET_CHARS = 16


def secret_in(path: Path) -> str:
    """The text in this file, which is made at first use, with mode 0600."""
    if not path.exists():
        write_keys(path, [new_key()], replace=False)
    text = path.read_text("ascii", "replace").strip()
    if len(text) < MIN_SECRET_CHARS or not all("!" <= char <= "~" for char in text):
        raise BadInput(
            f"{path} must hold at least {MIN_SECRET_CHARS} ASCII characters, with no spaces"
        )
    return text
