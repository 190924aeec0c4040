"""What `ecommerce run` shows while orders settle, and what it says at the end."""

import time
from collections import Counter
from collections.abc import Generator, Iterator
from operator import attrgetter
from pathlib import Path

from ecommerce.cli.shared import show_results
from ecommerce.model import UNFINISHED, Result
from tiendas.model.errors import ReasonCode
from tiendas.model.values import Status
from tiendas.settings.network import Network
from tiendas.system.commands import suggest
from tiendas.system.output import Output, counted

SMALL_FILE = 100  # orders; each is shown
LISTED_REASONS = 10


class Summary:
    def __init__(self, out: Output, orders: int) -> None:
        self.statuses: Counter[Status] = Counter()
        self._out = out
        self._orders = orders
        self._replayed = 0
        self._reasons: dict[Status, Counter[str]] = {}
        self._unlisted: Counter[Status] = Counter()
        self._silent: set[int] = set()
        self._shown: list[Result] = []
        self._began = time.monotonic()

    @property
    def is_unfinished(self) -> bool:
        return any(self.statuses[status] for status in UNFINISHED)

    def follow(self, batches: Iterator[list[Result]]) -> Generator[list[Result], None, None]:
        for results in batches if self._out.as_json else self._with_progress(batches):
            self._count(results)
            if self._out.as_json:
                self._out.lines(results)
            elif self._orders <= SMALL_FILE:
                self._shown += results
            yield results

    def show(self) -> None:
        out, statuses = self._out, self.statuses
        show_results(out, sorted(self._shown, key=lambda each: (len(each.order), each.order)))
        new = self._orders - self._replayed - statuses[Status.REJECTED]
        outcomes = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        elapsed_s = time.monotonic() - self._began
        out.say(
            f"{counted(self._orders, 'order')} in {elapsed_s:.1f} s: "
            f"{new} new, {self._replayed} already placed.{outcomes and f' {outcomes}.'}"
        )
        for status, reasons in self._reasons.items():
            for reason, count in reasons.most_common():
                out.note(f"{count:,} {status}: {reason}")
            if more := self._unlisted[status]:
                out.note(f"{more:,} more {status}: --report FILE lists every reason")

    def say_how_to_start_stores(self, config: Path, network: Network) -> None:
        if self._silent and not network.on_loopback:
            self._out.note(
                "`tiendas doctor` at a shop says why. If it finds no fault, check this machine's "
                "VPN, and if the keys have changed, `tiendas join` again."
            )
        elif self._silent:
            store = min(self._silent)
            self._out.note(
                f"Start store {store} with {suggest(config, 'tiendas', 'local', store)}, or all "
                f"with {suggest(config, 'tiendas', 'up')}. If it is cut, restore it with "
                f"{suggest(config, 'asesino', '--id', store)}."
            )

    def _count(self, results: list[Result]) -> None:
        self.statuses.update(map(attrgetter("status"), results))
        self._replayed += sum(map(attrgetter("replayed"), results))
        for result in filter(attrgetter("reason"), results):
            reason, reasons = (
                result.reason or "",
                self._reasons.setdefault(result.status, Counter()),
            )
            if reason in reasons or len(reasons) < LISTED_REASONS:
                reasons[reason] += 1
            else:
                self._unlisted[result.status] += 1
            if result.reason_code is ReasonCode.NO_ANSWER:
                self._silent.update(result.stores or result.skipped)

    def _with_progress(self, batches: Iterator[list[Result]]) -> Iterator[list[Result]]:
        from rich.progress import MofNCompleteColumn, Progress

        console = self._out.console
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        hidden = not console.is_terminal
        with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
            task = progress.add_task("Placing orders", total=self._orders)
            for results in batches:
                progress.advance(task, len(results))
                yield results
