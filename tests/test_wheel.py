"""An install from the wheel has all that the checkout has at run time."""

import ast
import re
import sys
from email import message_from_bytes
from importlib.metadata import packages_distributions
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support import ROOT

PACKAGES = ("tiendas", "ecommerce", "killer")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("wheel"))
    (path,) = WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"])
    with ZipFile(path) as archive:
        yield archive


def test_it_holds_every_file_of_the_packages(wheel):
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file()]
    needed = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == needed


def test_it_requires_every_library_that_it_imports(wheel):
    def plain(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    (metadata,) = [name for name in wheel.namelist() if name.endswith("/METADATA")]
    required = message_from_bytes(wheel.read(metadata)).get_all("Requires-Dist")
    declared = {plain(each) for each in required if not re.search("'(dev|bench)'", each)}
    imported = set()
    for name in (name for name in wheel.namelist() if name.endswith(".py")):
        for node in ast.walk(ast.parse(wheel.read(name))):
            if isinstance(node, ast.Import):
                imported |= {each.name.split(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    providers = packages_distributions()
    libraries = imported - sys.stdlib_module_names - {*PACKAGES}
    assert "pykka" in libraries
    assert not {
        each for each in libraries if declared.isdisjoint(map(plain, providers.get(each, ())))
    }
