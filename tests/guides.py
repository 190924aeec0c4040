"""The code blocks of the pages under docs/, for the tests that run them."""

import re
import shlex

from tests.support import ROOT


def blocks(page):
    """The language and the text of each."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def blocks_in(language, page):
    return [text for each, text in blocks(page) if each == language]


def config_file_in(block):
    """The name that the block's first line gives it, if it is a file of the config folder."""
    named = re.match(r"# config/(\S+)", block)
    return named and named[1]


def tiendas(shops, line, **options):
    """Runs it with --json from above the config folder, where the guides stand."""
    return shops.run("tiendas", *shlex.split(line), "--json", cwd=shops.folder.parent, **options)


def follow(page, shops):
    """Saves the page's files, and runs its commands and its Python, in order."""
    for language, block in blocks(page):
        if name := config_file_in(block):
            shops.file(name, block)
        elif language == "sh":
            for line in block.splitlines():
                assert tiendas(shops, line.removeprefix("tiendas")).lines
        else:
            exec(block, {})
