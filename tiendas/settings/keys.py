"""Key files: one key a line, in hexadecimal. The first seals, and any of them opens."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

from tiendas.model.errors import BadInput
from tiendas.system.files import write_private

KEY_BYTES = 32
MAX_KEYS = 4
MAX_FILE_CHARS = 10_000
MIN_SECRET_CHARS = 16
MAX_FORMER_KEYS = 200
_FORMER = "# digests of former keys:"  # by which a machine that missed their end is still known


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
        remedy = "a machine gets its keys with `tiendas join`"
        if path.name == "admin.key" and path.with_name("orders.key").exists():
            remedy = f"on a web server that is right, so run this at a shop. Otherwise, {remedy}"
        raise BadInput(f"{path} is missing: {remedy}") from None
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        keys = {}
    if not 0 < len(keys) <= MAX_KEYS or any(len(key) != KEY_BYTES for key in keys):
        raise BadInput(f"{path} is not a key file: move it away, and `tiendas join` again")
    return keys


def digests_ever(path: Path) -> list[str]:
    """Of the keys that this file has had, the present ones last."""
    present = list(map(key_digest, read_keys(path)))
    _, _, rest = path.read_text("utf-8-sig").partition(_FORMER)
    return [*rest.partition("\n")[0].split(), *present]


def write_keys(
    path: Path,
    keys: Sequence[bytes] | Mapping[bytes, str],
    *,
    replace: bool,
    had: Sequence[str] = (),
) -> None:
    remarks = keys if isinstance(keys, Mapping) else dict.fromkeys(keys, "")
    text = "".join(f"{key.hex()}{remark and '  # '}{remark}\n" for key, remark in remarks.items())
    if former := [digest for digest in had if digest not in map(key_digest, keys)]:
        text += f"{_FORMER} {' '.join(former[-MAX_FORMER_KEYS:])}\n"
    write_private(path, text, replace=replace)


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
