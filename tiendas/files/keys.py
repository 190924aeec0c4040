"""Key files: one key a line, in hexadecimal. The first seals, and any of them opens."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tiendas.errors import BadInput

KEY_BYTES = 32
MAX_KEYS = 4


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def key_digest(key: bytes) -> str:
    """Safe to show: it tells keys apart without giving them away."""
    return hashlib.blake2s(key, digest_size=4, person=b"tiendas").hexdigest()


def read_keys(path: Path) -> tuple[bytes, ...]:
    try:
        keys = tuple(map(bytes.fromhex, path.read_text("ascii").split()))
    except FileNotFoundError:
        raise BadInput(f"{path} is missing: copy it from the machine that made the chain") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        keys = ()
    if not 0 < len(keys) <= MAX_KEYS or any(len(key) != KEY_BYTES for key in keys):
        raise BadInput(f"{path} is not a key file: copy it again from another machine of the chain")
    return keys


def write_keys(path: Path, keys: Sequence[bytes], *, replace: bool) -> None:
    """Appears whole or not at all. Without `replace`, the first of several writers wins."""
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".key")  # mode 0600
        with os.fdopen(descriptor, "w") as file:
            file.writelines(f"{key.hex()}\n" for key in keys)
            file.flush()
            os.fsync(descriptor)
        if replace:
            os.replace(draft, path)
            return
        with suppress(FileExistsError):
            os.link(draft, path)
        os.unlink(draft)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
