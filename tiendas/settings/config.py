"""The config folder: where each thing lives in it."""

import os
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from tiendas.model.errors import BadInput, StorageError
from tiendas.settings.keys import new_key, read_keys, write_keys
from tiendas.settings.network import Network, read_network
from tiendas.system.files import FileVersion, file_version, inherit_owner, own_like, sync
from tiendas.transport.sealing import Keyring

KeyKind = Literal["orders", "admin"]

TABLE_ENDINGS = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", "")


class Config:
    """The network file and some keys, as last read. `reload` follows changes to them."""

    def __init__(
        self,
        folder: str | os.PathLike[str] | None = None,
        *kinds: KeyKind,
        network: Network | None = None,  # in place of what the network file says
    ) -> None:
        self.folder = Path(folder or os.environ.get("TIENDAS_CONFIG") or "config")
        self._kinds = kinds
        self._seen = self._fingerprint()
        self.network, self.keyring = self._read(network)
        self.folder = self.folder.absolute()

    @property
    def network_file(self) -> Path:
        return self.folder / "network.toml"

    @property
    def data(self) -> Path:
        return self.folder / "data"

    def key_file(self, kind: KeyKind) -> Path:
        return self.folder / f"{kind}.key"

    def database(self, store: int) -> Path:
        return self.data / f"store{store}.db"

    def jobs_database(self, store: int) -> Path:
        return self.data / f"jobs{store}.db"

    def jobs_flag(self, store: int) -> Path:
        """While this file exists, the store keeps its jobs process running."""
        return self.data / f"jobs{store}.busy"

    def journal(self, channel: str) -> Path:
        return self.data / f"journal-{quote(channel, safe='')}.db"

    def start_flag(self, store: int) -> Path:
        """Made when the store first opens, and outside `data`, which may fail to be mounted."""
        return self.folder / f".store{store}.started"

    def forget_starts(self) -> None:
        for flag in self.folder.glob(".store*.started"):
            flag.unlink(missing_ok=True)

    def make_data_folder(self) -> None:
        try:
            if not os.path.lexists(self.data):  # and so is no mount point
                self.forget_starts()
            if not self.data.is_dir():
                self.data.mkdir(mode=0o700, exist_ok=True)
                own_like(self.data, self.folder)
                sync(self.folder)
            inherit_owner(self.data, like=self.key_file("admin"))
        except OSError as error:
            raise StorageError(f"cannot create {self.data}: {error.strerror}") from None

    def table(self, stem: str) -> Path | None:
        """The one file of this name, whatever its ending and letter case."""
        names = {stem + ending for ending in TABLE_ENDINGS}
        found = [path for path in self.folder.iterdir() if path.name.lower() in names]
        found = sorted(path for path in found if path.is_file())
        if len(found) > 1:
            raise BadInput(f"there is both {found[0]} and {found[1]}: keep one of them")
        return found[0] if found else None

    def reload(self, network: Network | None = None) -> bool:
        """True if something changed. A broken file raises once, and the old settings stay.

        `network` takes the place of what the network file says.
        """
        old = self.network, self.keyring
        before, self._seen = self._seen, self._fingerprint()
        if before != self._seen and not self._a_key_is_missing():
            self.network, self.keyring = self._read(network)
        self.network = network or self.network
        return old != (self.network, self.keyring)

    def _a_key_is_missing(self) -> bool:
        # Someone is replacing it. Making a new one here would lock the others out.
        return not all(self.key_file(kind).exists() for kind in self._kinds)

    def _read(self, network: Network | None = None) -> tuple[Network, Keyring]:
        network = network or read_network(self.network_file)
        keys = {}
        for kind in self._kinds:
            if network.on_loopback and not self.key_file(kind).exists():
                write_keys(self.key_file(kind), [new_key()], replace=False)
            keys[kind] = read_keys(self.key_file(kind))
        return network, Keyring(keys.get("orders", ()), keys.get("admin", ()))

    def _fingerprint(self) -> list[FileVersion]:
        paths = [self.network_file, *map(self.key_file, self._kinds)]
        return [file_version(path) for path in paths]


def own_file(folder: Path, name: str, store: int) -> Path:
    """Stores that share a config folder can each have a file of their own."""
    own = folder / f"{name}{store}.toml"
    return own if own.exists() else folder / f"{name}.toml"
