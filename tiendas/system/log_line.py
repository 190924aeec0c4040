"""One line of any process's log, as text or as JSON."""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from tiendas.model.ids import printable


def log_line(
    level: str,
    event: str,
    text: str,
    fields: Mapping[str, object],
    *,
    as_json: bool,
    store: int | None = None,
) -> str:
    """It is stamped now. Only JSON shows `event` and `fields`."""
    now, text = datetime.now().astimezone(), printable(text)
    if as_json:
        source = {} if store is None else {"store": store}
        line = {"time": now, "level": level, **source, "event": event, "message": text, **fields}
        return msgspec.json.encode(line).decode()
    if level != "info":
        text = f"{level}: {text}"
    if store is not None:
        text = f"store {store}  {text}"
    return f"{now:%H:%M:%S} {text}"
