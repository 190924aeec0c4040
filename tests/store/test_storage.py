"""A failure of SQLite is blamed on what caused it."""

from contextlib import closing

import pytest

from tiendas.model.errors import StorageError
from tiendas.store.database import FORMAT
from tiendas.system import storage


@pytest.mark.parametrize("mistake", ["SELEC 1", "SELECT * FROM nowhere", "SELECT x FROM facts"])
def test_a_mistake_of_ours_is_not_called_damage(tmp_path, mistake):
    with (
        closing(storage.connect(tmp_path / "a.db", FORMAT)) as db,
        pytest.raises(StorageError, match="fault is in tiendas") as raised,
        storage.explained("a.db", FORMAT),
    ):
        db.execute(mistake)
    assert "restore" not in str(raised.value)


def test_a_spoilt_schema_number_is_damage(tmp_path):
    storage.create(path := tmp_path / "a.db", FORMAT)
    data = path.read_bytes()
    path.write_bytes(data[:47] + b"\x63" + data[48:])
    with pytest.raises(StorageError, match="is damaged"):
        storage.connect(path, FORMAT)


def test_a_held_lock_is_not_blamed_on_the_disk(tmp_path):
    path = tmp_path / "a.db"
    with (
        closing(storage.connect(path, FORMAT)) as one,
        closing(storage.connect(path, FORMAT)) as two,
    ):
        one.execute("BEGIN IMMEDIATE")
        two.set_busy_timeout(0)
        with pytest.raises(StorageError, match="another process"), storage.explained(path, FORMAT):
            two.execute("BEGIN IMMEDIATE")
