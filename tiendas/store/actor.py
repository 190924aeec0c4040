"""What the store's actors share. pykka has no supervision, so a dead one reports itself."""

from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import pykka

from tiendas.model.errors import TiendasError

OnFailure = Callable[[BaseException], None]


class StoreActor(pykka.ThreadingActor):
    use_daemon_thread = True  # one that is stuck must not keep the process alive

    def __init__(self, fail: OnFailure) -> None:
        super().__init__()
        self._fail = fail

    @staticmethod
    def _create_actor_inbox() -> SimpleQueue[Any]:
        return SimpleQueue()  # written in C, and a message crosses it on every order's way

    def _handle_receive(self, message: Any) -> Any:
        # `on_failure` is not called under `ask`, and after a SystemExit the asker waits for ever.
        try:
            return super()._handle_receive(message)
        except TiendasError as error:
            self._fail(error)
            raise
        except BaseException as error:
            death = TiendasError(f"the {type(self).__name__} died ({error!r})")
            self._fail(death)
            raise death from error
