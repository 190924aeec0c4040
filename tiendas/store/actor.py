"""What the store's actors share. pykka has no supervision, so a dead one reports itself."""

from abc import abstractmethod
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
        self.actor_inbox = SimpleQueue[Any]()  # written in C, and every order crosses it
        self.actor_ref.actor_inbox = self.actor_inbox

    @abstractmethod
    def handle(self, message: Any) -> Any:
        """Returns the answer to an `ask`."""

    def on_receive(self, message: Any) -> Any:
        # `on_failure` is not called under `ask`, and after a SystemExit the asker waits for ever.
        try:
            return self.handle(message)
        except TiendasError as error:
            self._fail(error)
            raise
        except BaseException as error:
            death = TiendasError(f"the {type(self).__name__} died ({error!r})")
            self._fail(death)
            raise death from error
