"""What the store's actors share. pykka has no supervision, so a dead one reports itself."""

from collections.abc import Callable
from queue import SimpleQueue
from types import TracebackType
from typing import Any

import pykka

OnFailure = Callable[[BaseException], None]


class StoreActor(pykka.ThreadingActor):
    use_daemon_thread = True  # one that is stuck must not keep the process alive

    def __init__(self, fail: OnFailure) -> None:
        super().__init__()
        self._fail = fail

    @staticmethod
    def _create_actor_inbox() -> SimpleQueue[Any]:
        return SimpleQueue()  # written in C, and a message crosses it on every order's way

    def on_failure(
        self,
        exception_type: type[BaseException] | None,
        exception_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._fail(exception_value or RuntimeError(f"{type(self).__name__} died"))
