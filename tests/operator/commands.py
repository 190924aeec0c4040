"""Runs a `tiendas` command in this process, which saves starting one."""

import io
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from tests.support import Ran
from tiendas.cli.main import app
from tiendas.system.commands import launch


def tiendas(shops, *words, status=0, typed=""):
    """`shops` is anything with a config folder."""
    arguments = [*map(str, words), "--config", str(shops.folder)]
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        patch("sys.stdin", io.StringIO(typed)),
        pytest.raises(SystemExit) as end,
    ):
        launch(app, "tiendas", arguments)
    ran = Ran(arguments, end.value.code, *[each.buffer.getvalue().decode() for each in (out, err)])
    assert status in (None, ran.returncode), f"exit {ran.returncode}\n{ran.stdout}\n{ran.stderr}"
    return ran


class Till:
    """The commands of one chain, by their usual endings."""

    def __init__(self, shops):
        self.shops = shops

    def says(self, *words, **options):
        return tiendas(self.shops, *words, **options).stdout

    def lines(self, *words, **options):
        return tiendas(self.shops, *words, "--json", **options).lines

    def line(self, *words, **options):
        return tiendas(self.shops, *words, "--json", **options).line

    def refuses(self, *words, **options):
        return tiendas(self.shops, *words, status=1, **options).stderr

    def rejects(self, *words):
        return tiendas(self.shops, *words, status=2).stderr

    def stock(self, store, product, *columns):
        rows = self.lines("stock", "--id", store, product)
        found = [rows[0][column] if rows else 0 for column in columns or ["on_hand"]]
        return tuple(found) if len(found) > 1 else found[0]

    def audits_clean(self):
        assert self.line("audit")["faults"] == []
