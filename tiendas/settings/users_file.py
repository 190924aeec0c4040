"""access.key, the file that holds the directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from tiendas.model.errors import StorageError
from tiendas.settings.credentials import hash_password, new_password
from tiendas.settings.grants import ADMIN
from tiendas.settings.users import Directory
from tiendas.system.files import write_private

FIRST_USER = "admin"
LOCK_WAIT_S = 30


class UsersFile:
    """Any thread or process may use it. A change counts from the next `read` on."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "access.key"
        self._last: tuple[bytes | None, Directory] = None, Directory()

    def read(self) -> Directory:
        """Do not change what it returns. A damaged file raises, and so lets nobody in."""
        # Times and sizes can miss a quick change, so the bytes themselves are compared.
        data, (seen, directory) = self._bytes(), self._last
        if data != seen:
            directory = self._parse(data)
            self._last = data, directory
        return directory

    def may(self, user: str, grant: str, store: int | None = None) -> bool:
        return self.read().may(user, grant, store)

    @contextmanager
    def editing(self) -> Iterator[Directory]:
        """One editor at a time. If the block raises, nothing changes."""
        try:
            with FileLock(self.path.with_suffix(".lock"), timeout=LOCK_WAIT_S):
                directory = self._parse(self._bytes())
                yield directory
                text = msgspec.json.format(msgspec.json.encode(directory, order="deterministic"))
                write_private(self.path, text.decode() + "\n", replace=True)
        except Timeout:
            raise StorageError(f"another command is changing {self.path}: try again") from None

    def make_first_administrator(self) -> str | None:
        """If there are no users at all, adds one and returns the password."""
        if self.read().users:
            return None
        with self.editing() as directory:
            if directory.users:
                return None
            password, user = new_password(), directory.add_user(FIRST_USER)
            user.password, user.grants = hash_password(password), {ADMIN}
        return password

    def _bytes(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StorageError(f"cannot read {self.path}: {error.strerror}") from None

    def _parse(self, data: bytes | None) -> Directory:
        try:
            return Directory() if data is None else msgspec.json.decode(data, type=Directory)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StorageError(
                f"{self.path} is damaged ({error}). Bring back a copy, or move it away and add "
                "the users again"
            ) from None
