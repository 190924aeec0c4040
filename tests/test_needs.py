import pytest

from tests import needs
from tests.support import ROOT, run

SUITE = """
import pytest

@pytest.fixture
def browser(): pass

@pytest.fixture
def visit(browser): pass

@pytest.fixture
def database_server(): pass

@pytest.mark.namespaces
def test_in_a_namespace(): assert False

@pytest.mark.real_shop
def test_a_real_shop(): assert False

def test_a_page(visit): assert False

def test_a_database(database_server): assert False

@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_a_backend(backend): assert backend == "sqlite"
"""


@pytest.fixture
def on_a_bare_machine(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)

    def run_suite(*options, ci="", status):
        bare = {"PATH": str(tmp_path), "PYTHONPATH": str(ROOT), "CI": ci}
        bare["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        return run("pytest", "-p", "tests.needs", *options, env=bare, cwd=tmp_path, status=status)

    return run_suite


@pytest.mark.parametrize("options", [(), ("-p", "xdist.plugin", "-n", "1")], ids=["alone", "xdist"])
def test_what_cannot_run_is_left_out_and_named(on_a_bare_machine, options):
    said = on_a_bare_machine(*options, status=0).stdout
    assert "1 passed" in said
    for need, count in {needs.NAMESPACES: 1, needs.CHROMIUM: 1, needs.POSTGRES: 2}.items():
        assert f"Left out for want of {need}: {count} of" in said


def test_in_ci_only_the_real_shop_is_left_out(on_a_bare_machine):
    said = on_a_bare_machine(ci="true", status=1).stdout
    assert "4 failed, 1 passed" in said and said.count("Left out") == 1
    assert f"Left out for want of {needs.WOOCOMMERCE}: 1 of" in said
