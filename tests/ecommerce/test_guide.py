"""Runs the examples of docs/web-shop.md, from the page's own text."""

import os
import re
import subprocess
import sys

from tests.guides import blocks_in
from tests.support import COMMANDS


def test_the_examples_run(open_shops):
    shops = open_shops({}, {"1": 5})
    variables = {"PATH": f"{COMMANDS}{os.pathsep}{os.defpath}", "TIENDAS_CONFIG": str(shops.folder)}
    checkout, tasks = (
        subprocess.check_output([sys.executable, "-c", example], env=variables, text=True)
        for example in blocks_in("python", "web-shop.md")
    )
    assert re.search(r"Collect it at store 1 with the code \w+\n", checkout)
    assert checkout.endswith("#1001 picked_up confirmed\n")
    assert tasks == "A0 confirmed\nA1 confirmed\nA2 confirmed\n"
    assert shops.level(1, "1") == (0, 0)
