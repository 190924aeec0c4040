"""Runs the examples of docs/web-shop.md and docs/live-stock.md, from the pages' own text."""

import os
import re
import subprocess
import sys

from tests.guides import blocks_in
from tests.support import COMMANDS


def test_the_examples_run(open_shops):
    shops = open_shops({}, {"1": 5})
    variables = {"PATH": f"{COMMANDS}{os.pathsep}{os.defpath}", "TIENDAS_CONFIG": str(shops.folder)}
    levels, checkout, tasks = (
        subprocess.check_output([sys.executable, "-c", example], env=variables, text=True)
        for example in [*blocks_in("python", "live-stock.md"), *blocks_in("python", "web-shop.md")]
    )
    assert levels == "1 1 5\n{0: {'1': 0}, 1: {'1': 5}}\n"
    assert re.search(r"Collect it at store 1 with the code \w+\n", checkout)
    assert checkout.endswith("#1001 picked_up confirmed\n")
    assert tasks == "A0 confirmed\nA1 confirmed\nA2 confirmed\n"
    assert shops.level(1, "1") == (0, 0)
