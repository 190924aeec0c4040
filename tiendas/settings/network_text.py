"""Changes the text of network.toml in place. What is not concerned stays as it was written."""

import re
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2s
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from tiendas.settings.network import Network, Store
from tiendas.settings.network_cards import Bodies

COMMENT = "comment "  # how the key of a comment's card starts
_HEADER = "[[stores]]"
_STAMP = re.compile(r"^# revision ([0-9a-f]{12})\b.*\n?", re.MULTILINE)
_LINE = re.compile(r"""((?:[^#"']|"(?:[^"\\]|\\.)*+"|'[^']*+')*+)(#.*)""")
_OPENS_A_STORE = re.compile(r"\s*\[\[\s*stores\s*\]\]")
_CRAMPED = re.compile(r"^(\w.*\n)(?=\[\[stores\]\])", re.MULTILINE)  # no empty line between them
_SETS = re.compile(r"\s*(\w+)\s*=")


class Comment(NamedTuple):
    store: int | None  # None among the chain's settings
    setting: str  # the one that it is above or beside; empty at the end of the file
    is_beside: bool
    rank: int  # among those above one setting
    text: str


_comments = msgspec.json.Decoder(Comment)


def stamp_of(text: str) -> str | None:
    """The revision that this text was when tiendas last wrote it."""
    return found[1] if (found := _STAMP.search(text)) else None


def stamped(text: str, revision: str) -> str:
    stamp = f"# revision {revision} (leave this line: it tells an edit from an old copy)\n"
    return stamp + _STAMP.sub("", text)


def comments_of(text: str, network: Network) -> Bodies:
    found = _find_comments(_STAMP.sub("", text).split("\n"), network)
    return {key: msgspec.json.encode(comment) for key, (_, comment) in found.items()}


def with_settings(text: str, old: Network, new: Network) -> str:
    """`old` is what the text says now."""
    if old == new:
        return text
    import tomlkit  # it is slow to import, and seldom needed

    def update(table: Any, before: dict[str, Any], after: dict[str, Any]) -> None:
        for key, value in after.items():
            if value != before.get(key) and value is None:
                table.pop(key, None)
            elif value != before.get(key) and key != "stores":
                table[key] = value

    document: Any = tomlkit.parse(text if text.endswith("\n") else text + "\n")
    update(document, msgspec.to_builtins(old), msgspec.to_builtins(new))
    stores = document["stores"]
    listed = {store.id: store for store in old.stores}
    tables = dict(zip(listed, stores, strict=True))
    is_inline = isinstance(stores, tomlkit.items.Array)
    for store in new.stores:
        if store.id not in tables:
            tables[store.id] = tomlkit.inline_table() if is_inline else tomlkit.table()
            tables[store.id].update({"id": store.id} | ({"name": store.name} if store.name else {}))
        before = listed.get(store.id) or Store(-1, "")
        update(tables[store.id], msgspec.to_builtins(before), msgspec.to_builtins(store))
    ring = [store.id for store in new.stores]
    same = sum(1 for _ in takewhile(lambda it: it[0] == it[1], zip(listed, ring, strict=False)))
    while len(stores) > same:
        del stores[len(stores) - 1]
    for moved in ring[same:]:
        stores.append(tables[moved])
    text = tomlkit.dumps(document)
    return _CRAMPED.sub(r"\1\n", text) if len(tables) > len(listed) else text


def text_for(network: Network) -> str:
    first = Store(network.stores[0].id, network.stores[0].address)
    stub = f"{_HEADER}\nid = {first.id}\naddress = {msgspec.json.encode(first.address).decode()}\n"
    return with_settings(stub, Network((first,)), network)


def with_comments(text: str, network: Network, wanted: Bodies) -> str:
    """`network` is what the text says."""
    lines = _STAMP.sub("", text).split("\n")
    for key, (row, comment) in reversed(_find_comments(lines, network).items()):
        if key not in wanted:
            lines[row : row + 1] = [_split(lines[row])[0].rstrip()] * comment.is_beside
    present = _find_comments(lines, network)
    missing = [_comments.decode(body) for key, body in wanted.items() if key not in present]
    for comment in sorted(missing, key=lambda each: (each.rank, each.text)):
        _add_comment(lines, network, comment)
    return "\n".join(lines)


def _add_comment(lines: list[str], network: Network, comment: Comment) -> None:
    rows = {
        setting: row for row, store, setting in _places(lines, network) if store == comment.store
    }
    if not rows and comment.store is not None:
        return
    row = rows.get(comment.setting, min(rows.values(), default=0))
    if comment.is_beside and comment.setting in rows and not _split(lines[row])[1]:
        lines[row] += f"  {comment.text}"
        return
    above = [at for at, it in _find_comments(lines, network).values() if it[:3] == comment[:3]]
    above = [] if comment.is_beside else above
    if comment.rank < len(above):
        row = above[comment.rank]
    elif above:
        row = above[-1] + 1
    lines.insert(row, comment.text)


def _split(line: str) -> tuple[str, str]:
    return (found[1], found[2].rstrip()) if (found := _LINE.fullmatch(line)) else (line, "")


def _places(lines: list[str], network: Network) -> Iterator[tuple[int, int | None, str]]:
    """The row, the store and the setting of each line that sets one, and then the file's end."""
    stores, store = (each.id for each in network.stores), None
    for row, line in enumerate(lines):
        if _OPENS_A_STORE.match(line):
            store = next(stores, None)
            yield row, store, _HEADER
        elif found := _SETS.match(line):
            yield row, store, found[1]
    yield len(lines) - (not lines[-1]), None, ""


def _find_comments(lines: list[str], network: Network) -> dict[str, tuple[int, Comment]]:
    """Each with its row, under a key that stays when the lines around it change."""
    found: dict[str, tuple[int, Comment]] = {}
    seen: Counter[str] = Counter()
    start = 0
    for end, store, setting in _places(lines, network):
        rows = [row for row in range(start, min(end + 1, len(lines))) if _split(lines[row])[1]]
        for rank, row in enumerate(rows):
            code, text = _split(lines[row])
            name = blake2s(f"{store} {text}".encode(), digest_size=8).hexdigest()
            seen[name] += 1
            comment = Comment(store, setting, bool(code.strip()), rank, text)
            found[f"{COMMENT}{name} {seen[name]}"] = row, comment
        start = end + 1
    return found
