"""Reads any TOML file within limits, and names the file in every fault."""

import re
import tomllib
from pathlib import Path
from typing import Any

from tiendas.model.errors import BadInput

MAX_TOML_BYTES = 2**20

# tomllib takes time and memory by the square of a dotted key's parts.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}""")


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def read_text(path: Path) -> str:
    try:
        return as_text(read_bounded(path), path)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None


def read_bounded(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_TOML_BYTES + 1)


def as_text(data: bytes, path: Path) -> str:
    """The same with or without a BOM, and with either line ending."""
    if len(data) > MAX_TOML_BYTES:
        raise BadInput(f"{path} is larger than 1 MiB")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text, as TOML must be: save it as UTF-8") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply") from None
