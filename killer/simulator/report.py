"""Runs many seeds, on several cores, and tells what they covered and which of them failed."""

import multiprocessing
import os
import signal
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from zlib import crc32

from rich.progress import track

from killer.simulator.run import SeedRun, run_seed
from tiendas.system.output import Output

SEEDS_A_WORKER = 25  # fewer do not repay starting it
TRACED_FAILURES = 3


def run_and_report(seeds: range, workers: int | None, whole_trace: bool, out: Output) -> int:
    """Returns how many seeds failed."""
    began, counts, failed, fingerprint = time.monotonic(), Counter[str](), 0, 0
    runs = _run_all(seeds, workers, whole_trace)
    if out.console.is_terminal and not out.as_json and len(seeds) > 1:
        runs = iter(track(runs, "Simulating", len(seeds), console=out.console, transient=True))
    for run in runs:
        counts += run.counts
        fingerprint = crc32(run.fingerprint.to_bytes(4), fingerprint)
        failed += bool(run.failure)
        if run.failure or whole_trace:
            _show(run if failed <= TRACED_FAILURES else run._replace(trace=[]), out)
    coverage: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, count in sorted(counts.items()):
        group, _, kind = name.partition(".")
        coverage[group][kind] = count
    if not out.as_json:
        out.table(("covered", "how often"), [(group, _listed(n)) for group, n in coverage.items()])
    seconds = round(time.monotonic() - began, 1)
    which = f"Seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"Seed {seeds[0]}"
    verdict = f"{failed:,} failed" if failed else "every promise held"
    summary = {"first_seed": seeds[0], "seeds": len(seeds), "failed": failed, "seconds": seconds}
    out.result(
        summary | {"fingerprint": f"{fingerprint:08x}", "coverage": coverage},
        f"{which}: {verdict} ({seconds} s).",
    )
    return failed


def _run_all(seeds: range, workers: int | None, whole_trace: bool) -> Iterator[SeedRun]:
    run = partial(run_seed, whole_trace=whole_trace)
    workers = min(workers or min(os.cpu_count() or 1, len(seeds) // SEEDS_A_WORKER), len(seeds))
    if workers <= 1:
        yield from map(run, seeds)
        return
    leave_ctrl_c_to_us = signal.signal, (signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.Pool(workers, *leave_ctrl_c_to_us) as pool:
        yield from pool.imap(run, seeds, chunksize=5)


def _show(run: SeedRun, out: Output) -> None:
    out.lines([{"seed": run.seed, "failure": run.failure, "trace": run.trace}])
    if not out.as_json:
        for line in run.trace:
            out.say(line)
        if run.failure:
            out.say(f"Seed {run.seed} FAILED: {run.failure}")
            out.say(f"To see all of it: asesino simulate --seed {run.seed} --trace")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
