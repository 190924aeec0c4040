"""An event as a title and a text: the usual ones, or from a watcher's sandboxed templates."""

import resource
import signal
from datetime import datetime
from html import escape
from typing import Any

from msgspec import structs

from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.notify.event_text import event_text
from tiendas.jobs.notify.watchers_file import Watcher
from tiendas.model.ids import printable

MAX_TEXT_CHARS = 10_000
MAX_TITLE_CHARS = 200
TEMPLATE_CPU_S = 1.0
TEMPLATE_MEMORY_BYTES = 2**28


class _TooSlow(BaseException):
    """Not an Exception, since Jinja swallows those in places."""


def in_words(event: JobEvent, watcher: Watcher, home: int) -> tuple[str, str]:
    """A template that fails costs its wording, and never the alert."""
    title = event_text(event).headline
    text = f"{title}: {event.text}" if event.text else title
    values = structs.asdict(event) | {"title": title, "summary": text, "home": home}
    values["at"] = datetime.fromtimestamp(event.at).astimezone()
    as_text = escape if watcher.html else str
    text = as_text(text)
    try:
        if watcher.title:
            title = _render(watcher.title, values, html=False)
        if watcher.template:
            text = _render(watcher.template, values, html=watcher.html) or text
    except (Exception, _TooSlow) as error:
        why = "it takes too much memory" if isinstance(error, MemoryError) else str(error)[:200]
        text += as_text(f" (the watcher's template failed: {why})")
    title = printable(" ".join(title.split()))[:MAX_TITLE_CHARS]
    return title, text.encode(errors="replace").decode()


def _render(source: str, values: dict[str, Any], *, html: bool) -> str:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def give_up(*_: object) -> None:
        raise _TooSlow(f"it takes more than {TEMPLATE_CPU_S:g} s")

    environment = ImmutableSandboxedEnvironment(autoescape=html, undefined=StrictUndefined)
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if not 0 <= soft <= TEMPLATE_MEMORY_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (TEMPLATE_MEMORY_BYTES, hard))
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, TEMPLATE_CPU_S, 0.1)
    try:
        text = ""
        for piece in environment.from_string(source).generate(values):
            text += str(piece)
            if len(text) > MAX_TEXT_CHARS:
                raise ValueError(f"it makes more than {MAX_TEXT_CHARS:,} characters")
        return text
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
