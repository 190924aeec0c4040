"""What one attempt prints and reports, turned into notes and kept within its limits."""

from typing import Annotated

import msgspec
from msgspec import Meta

from tiendas.jobs.model.limits import MAX_DATA_BYTES, MAX_LOG_BYTES, as_data, one_line
from tiendas.jobs.model.peer_messages import AttemptNote
from tiendas.jobs.model.specs import Shape, Values
from tiendas.jobs.model.worker_messages import Told
from tiendas.model.errors import BadInput

MARK = b"@tiendas "
MAX_LINE_BYTES = 2**15
NOTE_BYTES = 32  # what even an empty one costs


class _Marked(Shape):
    """A line by which a command reports."""

    progress: Annotated[float, Meta(ge=0, le=1)] | None = None
    doing: str = ""
    data: Values = {}
    share: Values = {}


class Transcript:
    def __init__(self, key: str) -> None:
        self._key = key
        self._unfinished = b""
        self._room = {"log": MAX_LOG_BYTES, "data": MAX_DATA_BYTES}

    def printed(self, output: bytes, *, last: bool = False) -> Told:
        told = Told(self._key)
        *lines, rest = (self._unfinished + output).split(b"\n")
        if rest and (last or len(rest) > MAX_LINE_BYTES):
            lines, rest = [*lines, rest], b""
        self._unfinished = rest
        for line in lines:
            if not (line.startswith(MARK) and self._obey(line, told)) and self._room["log"] >= 0:
                text = one_line(line.rstrip(b"\r").decode("utf-8", "replace"))
                told.notes += self.within_limits([AttemptNote("log", text)])
        return told

    def within_limits(self, notes: list[AttemptNote]) -> list[AttemptNote]:
        kept = []
        for note in notes:
            kind = "log" if note.kind == "log" else "data"
            if self._room[kind] >= 0:
                self._room[kind] -= NOTE_BYTES + len(msgspec.msgpack.encode(note.data or note.text))
                too_much = AttemptNote("log", f"(too much {kind}: the rest is left out)")
                kept.append(note if self._room[kind] >= 0 else too_much)
        return kept

    def _obey(self, line: bytes, told: Told) -> bool:
        try:
            marked = msgspec.json.decode(line.removeprefix(MARK), type=_Marked)
            as_data(marked, "the line")
        except (ValueError, RecursionError, BadInput, msgspec.DecodeError):
            return False
        if marked.progress is not None:
            told.progress, told.doing = marked.progress, one_line(marked.doing, 200)
        notes = [AttemptNote("data", data=marked.data), AttemptNote("share", data=marked.share)]
        told.notes += self.within_limits([each for each in notes if each.data])
        return True
