"""Files: writes that a crash cannot leave half done, and noticing that one has changed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tiendas.model.errors import BadInput, StorageError

FileVersion = tuple[int, int, int] | None


class Locked(StorageError):
    pass


@contextmanager
def locked(path: Path, wait_s: float) -> Iterator[None]:
    """One holder at a time, of any process. The system frees it if the holder dies."""
    from filelock import FileLock, Timeout  # a sale at the counter does not pay for it

    lock = FileLock(path)
    try:
        lock.acquire(timeout=wait_s)
        inherit_owner(path)
    except Timeout:
        raise Locked(f"another command is changing {path.parent}: try again") from None
    try:
        own_like(path, path.parent)
        yield
    finally:
        lock.release()


def own_like(path: Path, model: Path) -> None:
    """What is made under sudo must not lock the store out."""
    if hasattr(os, "chown"):
        with suppress(FileNotFoundError, PermissionError):
            os.chown(path, model.stat().st_uid, model.stat().st_gid)


def file_version(path: Path) -> FileVersion:
    """It differs once the file has been written or replaced. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to fill, which takes that path's place only once it is whole and on disk."""
    draft = path.with_name(f".tiendas-{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, text: str | bytes, *, replace: bool, mode: int = 0o600) -> None:
    """Appears whole or not at all. Without `replace`, the first of several writers wins."""
    target, draft = path.resolve(), None
    try:
        descriptor, draft = tempfile.mkstemp(dir=target.parent, suffix=".key")
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
            file.flush()
            os.fsync(descriptor)
        os.chmod(draft, mode)
        own_like(Path(draft), target if target.exists() else target.parent)
        if not replace:
            with suppress(FileExistsError):
                os.link(draft, target)
        else:
            os.replace(draft, target)
        sync(target.parent)  # or else a power cut could take the name back
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        if draft:
            Path(draft).unlink(missing_ok=True)


def inherit_owner(path: Path, like: Path | None = None) -> None:
    """What is made under sudo goes to the owner of its folder, or it would lock the store out."""
    with suppress(OSError):
        owner = (like or path.parent).stat()
        if path.lstat().st_uid == 0 != owner.st_uid:
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
