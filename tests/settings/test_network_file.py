"""network.toml on several machines, with the cards carried between them by hand."""

import shutil

import pytest

from tiendas.model.errors import BadInput, Refused
from tiendas.settings.config import Config
from tiendas.settings.network import Network
from tiendas.settings.network_cards import network_clashes
from tiendas.settings.network_file import NetworkFile
from tiendas.settings.scaffold import write_chain


class Folder:
    def __init__(self, path):
        self.config = Config(path)
        self.config.make_data_folder()
        self.path, self.file = self.config.network_file, NetworkFile(self.config)
        self.file.keep_in_step()

    @property
    def text(self):
        return self.path.read_text()

    @property
    def network(self):
        return Config(self.config.folder).network

    def save(self, text):
        self.path.write_text(text)
        return self.file.keep_in_step().warnings

    def edit(self, old, new):
        assert old in self.text
        return self.save(self.text.replace(old, new))

    def add(self, store, name, port):
        address = f'address = "127.0.0.1:{port}"'
        self.save(f'{self.text}\n[[stores]]\nid = {store}\nname = "{name}"\n{address}\n')


@pytest.fixture
def folders(tmp_path):
    write_chain(tmp_path / "a", 3, 9000)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    return Folder(tmp_path / "a"), Folder(tmp_path / "b")


def meet(a, b):
    a.file.keep_in_step(b.file.keep_in_step(a.file.held().cards).cards)
    assert a.network == b.network
    return a.network


def test_a_file_that_nobody_edits_is_not_touched(folders):
    a, b = folders
    text = a.text
    meet(a, b)
    assert a.text == b.text == text


def test_edits_on_both_sides_of_a_cut_all_hold_comments_too(folders):
    a, b = folders
    a.edit('name = "Norte"', '# Ask for Ana\n# or Bo\nname = "Norte #2"  # by the station')
    a.edit("= 256", "= 100")
    b.edit("id = 1", "id = 1\npaused = true\nlocation = [40.4, -3.7]")
    b.edit("  # units a line", "")
    b.save(b.text + "# Last checked in May\n")
    network = meet(a, b)
    norte = network.store(1)
    assert (norte.name, norte.paused, norte.location) == ("Norte #2", True, (40.4, -3.7))
    assert network.max_quantity == 100
    for text in (a.text, b.text):
        assert '# Ask for Ana\n# or Bo\nname = "Norte #2"  # by the station\n' in text
        assert "units a line" not in text and text.endswith("# Last checked in May\n")
    b.edit("location = [40.4, -3.7]", "")
    assert meet(a, b).store(1).location is None


@pytest.mark.parametrize("setting", sorted({*Network.__struct_fields__} - {"stores"}))
def test_every_setting_has_a_card(folders, setting):
    assert setting in folders[0].file.held().settings


def test_an_old_copy_never_wins_and_an_edit_of_one_changes_only_itself(folders):
    a, b = folders
    first = a.text
    a.edit("= 256", "= 100")
    second = a.text
    a.add(3, "Puerto", 9003)
    a.edit("= 100", "= 50")
    newest = meet(a, b)
    for folder in folders:
        for old in (first, second):
            (warning,) = folder.save(old)
            assert "old copy" in warning and meet(a, b) == newest
    b.save(second.replace('"now"', '"later"', 1))
    a.save(first.replace('"Sur"', '"Sud"'))
    network = meet(a, b)
    assert (network.max_quantity, network.pickup) == (50, "later")
    assert list(network.names.values()) == ["Centro", "Norte", "Sud", "Puerto"]


def test_a_setting_can_be_put_back(folders):
    a, b = folders
    a.edit("= 256", "= 100")
    meet(a, b)
    b.edit("= 100", "= 256")
    assert meet(a, b).max_quantity == 256


def test_an_old_copy_on_an_empty_disk_loses(folders):
    a, b = folders
    a.edit("= 256", "= 100")
    shutil.rmtree(b.config.data)
    b.path.touch()
    assert meet(a, Folder(b.config.folder)).max_quantity == 100


def test_only_retire_removes_a_store_and_nothing_brings_it_back(folders):
    a, b = folders
    a.edit('"Sur"', '"Sur"  # the old mill')
    (warning,) = a.save(a.text[: a.text.rindex("[[stores]]")])
    assert "only `tiendas retire`" in warning and '"Sur"  # the old mill' in a.text
    assert a.edit("id = 1", "id = 1\nretired = true")
    assert [store.id for store in meet(a, b).active] == [0, 1, 2]
    a.file.keep_in_step(changes={"store 1 retired": b"true"})
    assert a.edit("retired = true", "retired = false")
    assert [store.id for store in meet(a, b).active] == [0, 2]


def test_one_comment_at_two_stores(folders):
    a, b = folders
    for name in ('"Sur"', '"Centro"'):
        a.edit(name, f"{name}  # closed on Mondays")
        meet(a, b)
    assert a.text == b.text


def test_a_time_zone_that_does_not_exist_does_not_spread(folders):
    a, b = folders
    (warning,) = a.edit("max_quantity", 'timezone = "Europe/Madird"\nmax_quantity')
    assert "not a time zone" in warning
    assert b.file.keep_in_step(a.file.held().cards).network.timezone == ""


def test_a_new_store_is_written_as_a_person_would(folders):
    a, b = folders
    a.add(3, "Puerto", 9003)
    meet(a, b)
    assert a.text == b.text


def test_the_ring_is_reordered(folders):
    a, b = folders
    head, zero, one, two = a.text.split("[[stores]]")
    a.save("[[stores]]".join([head, two + "\n", zero, one]))
    assert [store.id for store in meet(a, b).stores] == [2, 0, 1]


def test_clashes_resolve_alike_and_are_named_until_they_are_mended(folders):
    a, b = folders
    a.add(3, "Puerto", 9003)
    b.add(3, "Playa", 9013)
    a.add(4, "Monte", 9004)
    b.add(5, "Valle", 9004)
    network = meet(a, b)
    assert list(network.names) == [0, 1, 2, 3, 4]
    lost_port = {"Puerto": 9013, "Playa": 9003}[network.names[3]]
    left_out, twice = network_clashes(a.file.held().settings)[:2]
    assert "Store 5 is left out" in left_out and f":{lost_port} is not in the ring" in twice
    a.add(5, "Valle", 9005)
    a.add(6, "Otra", lost_port)
    assert len(meet(a, b).stores) == 7 and network_clashes(b.file.held().settings) == []


def test_a_broken_file_is_left_for_its_author_and_the_chain_goes_on(folders):
    a, b = folders
    broken = a.text.replace("= 256", "= many")
    a.path.write_text(broken)
    b.edit('"now"', '"later"')
    network, _, (warning,) = a.file.keep_in_step(b.file.held().cards)
    assert network.pickup == "later" and "network.toml" in warning and a.text == broken
    with pytest.raises(BadInput):
        a.file.keep_in_step(changes={"store 1 paused": b"true"})
    a.edit("many", "7")
    assert (meet(a, b).max_quantity, a.network.pickup) == (7, "later")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda _: (
            'stores = [\n  {id = 0, name = "Centro", address = "127.0.0.1:9000"},  # first\n'
            '  {id = 1, name = "Norte", address = "127.0.0.1:9001"},\n'
            '  {id = 2, name = "Sur", address = "127.0.0.1:9002"},\n]\n'
        ),
    ],
)
def test_a_file_as_people_save_it_is_written_to(folders, saved):
    a, b = folders
    a.path.write_bytes(saved(a.text).encode())
    b.add(3, "Puerto", 9003)
    b.edit("max_quantity", 'hold = "1h"\nmax_quantity')
    network = meet(a, b)
    assert (network.hold, list(network.names)) == ("1h", [0, 1, 2, 3])


def test_a_lost_file_is_written_anew_and_is_no_edit(folders):
    a, b = folders
    a.edit('name = "Norte"', '# Ask for Ana\nname = "Norte"\nlocation = [40.4, -3.7]')
    a.edit("= 256", "= 100")
    network, settings = meet(a, b), a.file.held().settings
    a.path.unlink()
    with pytest.raises(BadInput, match="writes it anew"):
        Config(a.config.folder)
    with pytest.raises(Refused, match="belongs to a chain"):
        write_chain(a.config.folder, 4, 9500)
    assert "written anew" in a.file.keep_in_step().warnings[0]
    assert "# Ask for Ana" in a.text
    assert meet(a, b) == network
    assert a.file.held().settings == settings
    assert "# units a line" in b.text
    a.edit("= 100", "= 50")
    assert meet(a, b).max_quantity == 50
