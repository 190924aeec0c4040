"""Commands that a message suggests, written so that they can be pasted."""

import os
import shlex
from pathlib import Path

from tiendas.cli.launch import DEFAULT_CONFIG


def suggest(config: Path, *words: object) -> str:
    """With --config, unless the command finds that folder by itself."""
    found = config == Path(os.environ.get("TIENDAS_CONFIG") or DEFAULT_CONFIG)
    return f"`{shlex.join(map(str, words if found else (*words, '--config', config)))}`"
