"""What a drill shows: a live panel on a terminal, or else a line for each event; then a report."""

import statistics
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from killer.drill.faults import Incident
from killer.drill.run import Drill
from tiendas.system.output import Output, counted, make_table

PROGRESS_S = 5.0
RECENT_LINES = 6
SHOWN_VIOLATIONS = 20


class DrillView:
    def __init__(self, drill: Drill, output: Output) -> None:
        self._drill = drill
        self._output = output
        self._states = dict.fromkeys(drill.plan.targets, Text("up", "green"))
        self._recent: deque[str] = deque(maxlen=RECENT_LINES)
        self._recoveries: defaultdict[tuple[str, str], list[float | None]] = defaultdict(list)
        self._live: Live | None = None
        self._phase = drill.phase
        self._progress_at_s = PROGRESS_S

    @contextmanager
    def showing(self, folder: Path) -> Iterator[None]:
        plan, console = self._drill.plan, self._output.console
        sizes = {"stores": plan.stores, "ecommerces": plan.ecommerces, "for_s": plan.lasts_s}
        self._output.result(
            {"event": "start", "seed": plan.seed, **sizes, "folder": str(folder)},
            f"Drill with seed {plan.seed}: {counted(plan.stores, 'store')} and "
            f"{counted(plan.ecommerces, 'ecommerce')} for {plan.lasts_s:g} s, in {folder}",
        )
        if self._output.as_json or not console.is_terminal or console.is_dumb_terminal:
            yield
            return
        with Live(console=console, auto_refresh=False, transient=True) as self._live:
            yield

    def update(self) -> None:
        drill = self._drill
        while not drill.incidents.empty():
            self._take(drill.incidents.get())
        if self._live:
            self._live.update(self._panel(), refresh=True)
        elif drill.elapsed_s >= self._progress_at_s or drill.phase != self._phase:
            self._phase, self._progress_at_s = drill.phase, drill.elapsed_s + PROGRESS_S
            line = {"event": "progress", "phase": self._phase, **_keyed(drill.told.totals())}
            self._say(line, f"{self._phase}: {'; '.join(self._totals())}")

    def report(self, violations: list[str], kept: Path | None) -> None:
        output, drill = self._output, self._drill
        rows = [_summary(*key, times) for key, times in sorted(self._recoveries.items())]
        headings = "process", "fault", "times", "median_recovery_s", "worst_recovery_s"
        line = {"event": "report", "ok": not violations, "seed": drill.plan.seed}
        line |= _keyed(drill.told.totals())
        line |= {"faults": [dict(zip(headings, row, strict=True)) for row in rows]}
        output.lines([line | {"violations": violations, "folder": kept and str(kept)}])
        if output.as_json:
            return
        output.say("")
        for sentence in self._totals():
            output.say(sentence)
        if rows:
            cells = [(*row[:3], *map(_in_seconds, row[3:])) for row in rows]
            output.console.print(make_table([*headings[:3], "median recovery", "worst"], cells))
        for violation in violations[:SHOWN_VIOLATIONS]:
            output.say(f"VIOLATION: {violation}")
        if len(violations) > SHOWN_VIOLATIONS:
            output.say(f"and {len(violations) - SHOWN_VIOLATIONS:,} more; --json lists them all")
        if not violations:
            output.say("No violation: every order settled, and the answers match the ledgers.")
        if kept:
            output.say(f"The logs and databases are in {kept}")

    def _take(self, incident: Incident) -> None:
        fault, phase, recovery_s = incident
        line: dict[str, object] = {"event": phase, fault.target.role: fault.target.id}
        line["fault"] = fault.kind
        if phase == "fault":
            self._states[fault.target] = Text(str(fault), "red")
            line["for_s"] = round(fault.lasts_s, 3)
            self._say(line, f"{fault.target}: {fault} for {fault.lasts_s:.1f} s")
        elif phase == "mended":
            self._states[fault.target] = Text("recovering", "yellow")
        else:
            self._states[fault.target] = Text("up", "green")
            self._recoveries[fault.target.role, fault.kind].append(recovery_s)
            if recovery_s is not None:
                line["recovery_s"] = round(recovery_s, 3)
                self._say(line, f"{fault.target}: back at work in {recovery_s:.2f} s")

    def _say(self, line: dict[str, object], sentence: str) -> None:
        at_s = self._drill.elapsed_s
        self._recent.append(f"{at_s:6.1f} s  {sentence}")
        if not self._live:
            self._output.result(line | {"at_s": round(at_s, 3)}, self._recent[-1])

    def _totals(self) -> tuple[str, str]:
        """Online, and at the counters."""
        totals = self._drill.told.totals()
        counter = [counted(totals.pop(f"{noun}s", 0), noun) for noun in ("counter sale", "pickup")]
        orders = counted(totals.pop("orders"), "order")
        outcomes = ", ".join(f"{count:,} {status}" for status, count in totals.items())
        return f"{orders}{f' ({outcomes})' if outcomes else ''}", " and ".join(counter)

    def _panel(self) -> Group:
        drill, lasts_s = self._drill, self._drill.plan.lasts_s
        heading = Text(f"\n{drill.phase}, {drill.elapsed_s:.0f} of {lasts_s:g} s", "bold")
        states = [Text(f"  {target!s:14}") + state for target, state in self._states.items()]
        return Group(
            *(heading, ProgressBar(lasts_s, min(drill.elapsed_s, lasts_s), width=60), Text()),
            *(*map(Text, self._totals()), Text(), *states, Text()),
            *[Text(line, "dim") for line in self._recent],
        )


def _keyed(totals: dict[str, int]) -> dict[str, object]:
    return {key.replace(" ", "_"): count for key, count in totals.items()}


def _in_seconds(figure: object) -> str:
    return "" if figure is None else f"{figure:.3f} s"


def _summary(role: str, kind: str, times: list[float | None]) -> tuple[object, ...]:
    timed = [each for each in times if each is not None]
    figures = [round(pick(timed), 3) if timed else None for pick in (statistics.median, max)]
    return role, kind, len(times), *figures
