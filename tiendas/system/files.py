"""Files: writes that a crash cannot leave half done, and noticing that one has changed."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from tiendas.model.errors import BadInput

FileVersion = tuple[int, int, int] | None


def file_version(path: Path) -> FileVersion:
    """It differs once the file has been written or replaced. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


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


def sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
