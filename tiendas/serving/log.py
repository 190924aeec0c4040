"""A web process's log, as lines or as JSON."""

import logging
import sys
from datetime import datetime

import msgspec

from tiendas.model.ids import printable

_logger = logging.getLogger("tiendas")


def log(event: str, text: str, *, level: int = logging.INFO, **fields: object) -> None:
    """A line of the process's log. With --json, `fields` become keys of it."""
    _logger.log(level, text, extra={"event": event, "fields": fields})


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        at, level = datetime.fromtimestamp(record.created).astimezone(), record.levelname.lower()
        text = printable(record.getMessage().strip())
        if record.exc_info and (error := record.exc_info[1]):
            text += printable(f": {type(error).__name__}: {error}")
        if not self._as_json:
            return f"{at:%H:%M:%S} {'' if level == 'info' else f'{level}: '}{text}"
        head = {"time": at, "level": level, "event": getattr(record, "event", "http")}
        line = {**head, "message": text, **getattr(record, "fields", {})}
        return msgspec.json.encode(line).decode()


def start_log(*, as_json: bool) -> None:
    """Sends `log`, and every library's warnings, to standard output."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_Lines(as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.INFO)
