"""Every --help is for people: no Python types, and a placeholder that fits each value."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from ecommerce.cli.main import app as ecommerce
from killer.cli import app as asesino
from tiendas.cli.main import app as tiendas


def commands(command, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


def help_of(app, *path):
    shown = CliRunner().invoke(app, [*path, "--help"])
    assert shown.exit_code == 0, (path, shown.exception)
    return " ".join(shown.output.split())


@pytest.mark.parametrize("app", [tiendas, ecommerce, asesino])
def test_every_help_is_clean(app):
    for path, command in commands(get_command(app)):
        text = help_of(app, *path)
        assert not re.search(r"[<{]|\[\[|\d{7}|Default: (None|False)", text), text
        for each in command.params:
            if each.param_type_name == "argument":
                assert each.metavar, (path, each.name)
                assert each.metavar.startswith("[") != each.required, (path, each.name)
            elif not each.hidden:
                assert each.help and each.opts[0] in text, (path, each.name)


def test_a_help_has_choices_defaults_variables_and_sections():
    assert "[OPTIONS] SALE [PRODUCT=QTY]... " in help_of(tiendas, "return")
    assert "--id ID The store. Required." in help_of(tiendas, "sell")
    export = help_of(tiendas, "export")
    assert "--report stock|ledger|reservations|transfers What to write. Default: stock." in export
    assert "TIENDAS_CONFIG" in export
    assert "The counter: sell " in help_of(tiendas)
