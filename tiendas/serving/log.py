"""A web process's log, as lines or as JSON."""

import logging
import sys

from tiendas.system.log_line import log_line

_logger = logging.getLogger("tiendas")


def log(event: str, text: str, *, level: int = logging.INFO, **fields: object) -> None:
    """A line of the process's log. With --json, `fields` become keys of it."""
    _logger.log(level, text, extra={"event": event, "fields": fields})


class _LineFormatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        text = record.getMessage().strip()
        if record.exc_info and (error := record.exc_info[1]):
            text += f": {type(error).__name__}: {error}"
        event, fields = getattr(record, "event", "http"), getattr(record, "fields", {})
        return log_line(record.levelname.lower(), event, text, fields, as_json=self._as_json)


def start_log(*, as_json: bool) -> None:
    """Sends `log`, and every library's warnings, to standard output."""
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(_LineFormatter(as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _logger.setLevel(logging.INFO)
