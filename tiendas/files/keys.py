"""Key files: one key a line, in hexadecimal. The first seals, and any of them opens."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tiendas.errors import BadInput

KEY_BYTES = 32
MAX_KEYS = 4
MAX_FILE_CHARS = 10_000


def new_key() -> bytes:
    return secrets.token_bytes(KEY_BYTES)


def key_digest(key: bytes) -> str:
    """Safe to show: it tells keys apart without giving them away."""
    return hashlib.blake2s(key, digest_size=4, person=b"tiendas").hexdigest()


def read_keys(path: Path) -> tuple[bytes, ...]:
    return tuple(read_key_file(path))


def read_key_file(path: Path) -> dict[bytes, str]:
    """Each key, with the remark that follows its `#`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = [line.partition("#") for line in file.read(MAX_FILE_CHARS).splitlines()]
        keys = {bytes.fromhex(key): remark.strip() for key, _, remark in lines if key.strip()}
    except FileNotFoundError:
        raise BadInput(f"{path} is missing: copy it from the machine that made the chain") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        keys = {}
    if not 0 < len(keys) <= MAX_KEYS or any(len(key) != KEY_BYTES for key in keys):
        raise BadInput(f"{path} is not a key file: copy it again from another machine of the chain")
    return keys


def write_keys(path: Path, keys: Sequence[bytes] | Mapping[bytes, str], *, replace: bool) -> None:
    remarks = keys if isinstance(keys, Mapping) else dict.fromkeys(keys, "")
    text = "".join(f"{key.hex()}{remark and '  # '}{remark}\n" for key, remark in remarks.items())
    write_private(path, text, replace=replace)


def write_private(path: Path, text: str, *, replace: bool, mode: int = 0o600) -> None:
    """Appears whole or not at all. Without `replace`, the first of several writers wins."""
    target, draft = path.resolve(), None
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent, suffix=".key")
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(descriptor)
        os.chmod(draft, mode)
        if not replace:
            with suppress(FileExistsError):
                os.link(draft, target)
            return
        if hasattr(os, "chown"):  # a change made under sudo must not lock the store out
            with suppress(FileNotFoundError, PermissionError):
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
        os.replace(draft, target)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft:
            Path(draft).unlink(missing_ok=True)
