import pytest

from tiendas.model.errors import BadInput
from tiendas.settings.network import read_network


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        pytest.param(b"x." * 5_000 + b"x = 1", "nested too deeply", id="dotted"),
        pytest.param(b"x = " + b"[" * 5_000, "nested too deeply", id="deep"),
        pytest.param(b"#" * 2**21, "larger than 1 MiB", id="large"),
        pytest.param("# España".encode("latin-1"), "not UTF-8", id="latin"),
        pytest.param(b"stores = ", "Invalid value", id="broken"),
    ],
)
def test_the_network_file_has_the_limits_of_every_toml_file(tmp_path, content, fault):
    path = tmp_path / "network.toml"
    path.write_bytes(content)
    with pytest.raises(BadInput, match=f"network.toml.*{fault}"):
        read_network(path)
