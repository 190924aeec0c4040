"""The Employee: counter work, from the side door and from the store's `pedidos` file."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from uuid import uuid4

import pykka

from tiendas.model.errors import ReasonCode, TiendasError
from tiendas.model.lines import in_words
from tiendas.model.records import Remembered, Stamp
from tiendas.protocol import commands
from tiendas.protocol.commands import Answer, Command, Sale, SaleStatus
from tiendas.protocol.products import OwnLimits, ReadLimits
from tiendas.protocol.status import ReadStatus, StoreStatus
from tiendas.settings.config import Config
from tiendas.stock.stockroom import Request, Step
from tiendas.store.actor import OnFailure, StoreActor
from tiendas.store.guardian import Guardian, Work
from tiendas.store.log import Log
from tiendas.tables.rows import BadRows

if TYPE_CHECKING:
    from tiendas.tables.orders import OrderFile
    from tiendas.tables.rounds import FileRound

SALES_A_BATCH = 100  # a customer at the counter waits for at most one batch


class Serve(NamedTuple):
    requests: list[Request]


class RunFile(NamedTuple):
    again: bool


class _Continue(NamedTuple):
    batches: Iterator[None]


class Employee(StoreActor):
    def __init__(
        self,
        fail: OnFailure,
        guardian: pykka.ActorRef[Guardian],
        deliver: Callable[[Step], None],
        config: Config,
        store: int,
        log: Log,
    ) -> None:
        super().__init__(fail)
        self._guardian = guardian
        self._deliver = deliver
        self._config = config
        self._store = store
        self._stem = f"pedidos{store}"
        self._log = log

    def handle(self, message: Serve | RunFile | _Continue) -> None:
        if isinstance(message, Serve):
            self._deliver(self._serve(message.requests))
            return
        if isinstance(message, RunFile):
            self._start_file(message.again)
            return
        for _ in message.batches:
            self.actor_ref.tell(message)  # behind any customer who has come meanwhile
            break

    def _serve(self, requests: list[Request]) -> Step:
        step: Step = self._guardian.ask(Work(requests), block=True)
        for (_, command), (_, answer) in zip(requests, step.answers, strict=True):
            if isinstance(command, Command) and not answer.replayed:
                self._log_sale(command, answer)
        return step

    def _do(self, work: list[tuple[commands.Action, Stamp]]) -> list[Answer]:
        step = self._serve([(self._store, Command(0, *each)) for each in work])
        self._deliver(step._replace(answers=[]))
        return [answer for _, answer in step.answers]

    def _start_file(self, again: bool) -> None:
        """A long file is read on another thread, so that no customer waits for it."""
        by = Stamp("employee")
        status, own = self._do([(ReadStatus(), by), (ReadLimits(), by)])
        assert isinstance(own.outcome, OwnLimits)
        assert isinstance(status.outcome, StoreStatus)
        given = status.outcome.memos.get(self._stem), again, own.outcome.limits
        threading.Thread(target=self._read_file, args=given, name="pedidos", daemon=True).start()

    def _read_file(self, last: str | None, again: bool, limits: dict[str, int]) -> None:
        try:
            if (path := self._config.table(self._stem)) is None:
                return
            from tiendas.tables import orders, rounds  # most stores have no such file

            file = orders.read_orders(
                path, max_quantity=self._config.network.max_quantity, own_limits=lambda: limits
            )
            for note in file.notes:
                self._log.say("counter_file", note)
            run = rounds.next_run(path.name, file, last, again=again)
            self.actor_ref.tell(_Continue(self._run_file(path, file, run, last)))
        except TiendasError as error:
            why = error.listing if isinstance(error, BadRows) else str(error)
            for line in f"the counter sales were not run: {why}".splitlines():
                self._log.warn("counter_file", line)
        except pykka.ActorDeadError:
            pass  # the store is closing
        except Exception as error:
            self._fail(error)

    def _run_file(
        self, path: Path, file: "OrderFile", run: "FileRound | None", last: str | None
    ) -> Iterator[None]:
        """Yields after each batch. Every sale has a ref, so a restart repeats none."""
        from tiendas.tables import rounds

        stem = self._stem
        if run and run.as_text() != last:
            self._do([(Remembered(stem, run.as_text()), Stamp("employee", ref=uuid4().hex))])
        outcomes: Counter[str] = Counter()
        for ids, baskets in rounds.with_ids(stem, file, run, SALES_A_BATCH):
            refs = ids if run else [f"{stem}:{order}" for order in ids]
            stamps = [Stamp("employee", path.name, ref) for ref in refs]
            answers = self._do(list(zip(map(commands.Sell, baskets), stamps, strict=True)))
            for ref, answer in zip(refs, answers, strict=True):
                if isinstance(answer.outcome, Sale):
                    outcomes["already done" if answer.replayed else answer.outcome.status] += 1
                else:
                    outcomes["rejected"] += 1
                    assert isinstance(answer.outcome, commands.Failure)
                    is_reused = answer.outcome.code is ReasonCode.REF_REUSED
                    why = "it was run with other lines" if is_reused else answer.outcome.message
                    self._log.tell("rejected", f"{ref}: rejected, as {why}")
            yield
        summary = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        self._log.say("counter_file", f"{path.name} is done: {summary or 'it has no sales'}")

    def _log_sale(self, command: Command, answer: Answer) -> None:
        if isinstance(command.action, commands.Sell) and isinstance(answer.outcome, Sale):
            status, lines = answer.outcome.status, command.action.lines
            text = f"counter: {in_words(lines)}: {status}"
            if status is SaleStatus.INSUFFICIENT_STOCK:
                text += f" (there is {in_words(answer.outcome.available)})"
            self._log.tell(status, text, ref=command.stamp.ref)
