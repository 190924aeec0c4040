"""A chain's week on real processes, by the commands in the guides and checked by their output."""

import re
import shlex

from tests.guides import blocks_in

GUIDES = "counter.md", "recovery.md", "operations.md"
# What differs from run to run: times, transfer ids, pickup codes, and anything at an ellipsis.
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d"
NAME = r"\bT\d-[0-9A-Z]{9}\b|\b\d[0-9A-Z]{5}\b"


def steps():
    """Each command or comment, with the lines that follow it."""
    session = "".join(block for page in GUIDES for block in blocks_in("console", page))
    for step in re.split(r"^(?=[$#] )", session, flags=re.MULTILINE)[1:]:
        command, *lines = step.splitlines()
        yield command.removeprefix("$ "), lines


def expect(line, output, names):
    """Learns the real names behind the guide's."""
    pieces = re.split(f"({TIME}|{NAME}|…)", " ".join(line.split()))
    varying = pieces[1::2]
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [f"({TIME})" if " " in each else r"(\S+)" for each in varying]
    found = re.search("".join(pieces), " ".join(output.split()))
    assert found, f"{line!r} is not in:\n{output}"
    for shown, real in zip(varying, found.groups(), strict=True):
        assert not re.fullmatch(NAME, shown) or names.setdefault(shown, real) == real


def test_a_week_by_the_guides_ends_on_a_clean_audit(open_shops, tmp_path):
    shops, names = open_shops({}, {}, {}), {}
    lost_files = {
        "# Store 0's disk dies, and is replaced.": "store0.db*",
        "# The web server's journal is lost.": "journal-web.db*",
    }
    for command, lines in steps():
        words = [names.get(word, word) for word in shlex.split(command, comments=True)]
        if not words:
            if "Store 0" in command:
                shops.kill(0)
            for path in shops.config.data.glob(lost_files[command]):
                path.unlink()
        elif words[0] == "cat":
            (tmp_path / words[1]).write_text("\n".join(lines), "utf-8")
        elif words[-1] == "&":
            shops.start([int(words[2])])
        else:
            ran = shops.run(*words, cwd=tmp_path, status=int(command.endswith("exit status 1")))
            for line in lines:
                expect(line, ran.stdout, names)
    assert command == "tiendas audit"
