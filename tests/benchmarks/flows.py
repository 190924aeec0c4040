"""Empty steps in a chain and in a fan-out: tiendas beside DBOS on SQLite, and Luigi.

Also what an idle store spends on keeping many schedules.
"""

import argparse
import logging
import os
import re
import statistics
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import luigi
from dbos import DBOS

from tests.benchmarks import markdown
from tests.support import Shops
from tiendas.jobs import Flow, Jobs, RunOptions, Timetable, When
from tiendas.jobs.model.records import Schedule, ScheduleTask
from tiendas.jobs.model.requests import AddSchedule

SHAPES = ("chain", "fan-out")
POLL_S = 0.001
EMPTY_JOB = "from tiendas.jobs import job\n\n\n@job\ndef empty():\n    pass\n"


@contextmanager
def tiendas_runner(folder):
    """A real store with default settings. Building and checking the flow is timed too."""
    with Shops(folder / "config", 1) as shops:
        (shops.folder / "jobs").mkdir()
        shops.file("jobs/empty.py", EMPTY_JOB)
        shops.start()
        with Jobs(shops.folder) as jobs:

            def run(shape, steps):
                flow = Flow("benchmark")
                for number in range(steps):
                    after = [f"s{number - 1}"] if number and shape == "chain" else []
                    flow.step(f"s{number}", "empty", after=after)
                (started,) = jobs.submit(flow)
                return sum(each.status == "ok" for each in jobs.wait(started.id).steps.values())

            yield run


@contextmanager
def dbos_runner(folder):
    """Each step goes through a queue, which is how DBOS hands work to a worker."""
    settings = {"name": "benchmark", "system_database_url": f"sqlite:///{folder}/dbos.sqlite"}
    DBOS(config=settings | {"enable_otlp": False, "log_level": "ERROR"})

    @DBOS.step()
    def empty():
        return 1

    @DBOS.workflow()
    def flow(shape, steps):
        if shape == "chain":
            return sum(result(queue.enqueue(empty)) for _ in range(steps))
        return sum(map(result, [queue.enqueue(empty) for _ in range(steps)]))

    def result(handle):
        return handle.get_result(polling_interval_sec=POLL_S)

    DBOS.launch()
    try:
        queue = DBOS.register_queue("steps", polling_interval_sec=POLL_S)
        yield flow
    finally:
        DBOS.destroy(destroy_registry=True)


@contextmanager
def luigi_runner(_):
    """At its fastest: the local scheduler, one process, and nothing written."""
    done, runs = set(), count()
    logging.getLogger("luigi-interface").setLevel(logging.ERROR)

    class Empty(luigi.Task):
        batch, number, chained = luigi.IntParameter(), luigi.IntParameter(), luigi.BoolParameter()

        def requires(self):
            return [Empty(self.batch, self.number - 1, True)] * (self.chained and self.number > 0)

        def complete(self):
            return self in done

        def run(self):
            done.add(self)

    def run(shape, steps):
        done.clear()
        batch, chained = next(runs), shape == "chain"
        tasks = [Empty(batch, number, chained) for number in range(steps)]
        luigi.build(tasks[-1:] if chained else tasks, local_scheduler=True, log_level="ERROR")
        return len(done)

    yield run


def idle_share(folder, schedules, seconds):
    """Of one core, for a store and its jobs process together. No turn falls meanwhile."""
    with Shops(folder / "config", 1) as shops:
        shops.start()
        with Jobs(shops.folder) as jobs:
            timetable, month = Timetable(jobs), (time.gmtime().tm_mon + 5) % 12 + 1
            tasks = [ScheduleTask(Flow.of_job("stock.check").graph().plan)]
            for number in range(schedules):
                rule = f"{number % 60} {number // 60 % 24} {number % 28 + 1} {month} *"
                jobs.ask(0, AddSchedule(tasks, When(rule), RunOptions(key=f"k{number}")), Schedule)
            assert len(timetable.of([0])[0]) == schedules
        child = int(re.findall(r"jobs process \((\d+)\)", shops.log(0))[-1])
        pids = child, int(process_figures(child)[1])

        def cpu_s():
            ticks = sum(int(each) for pid in pids for each in process_figures(pid)[11:13])
            return ticks / os.sysconf("SC_CLK_TCK")

        before = cpu_s()
        time.sleep(seconds)
        return (cpu_s() - before) / seconds


def process_figures(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def median_ms(run, shape, steps, rounds):
    samples = []
    for _ in range(rounds + 1):
        began = time.perf_counter()
        assert run(shape, steps) == steps
        samples.append(1000 * (time.perf_counter() - began))
    return statistics.median(samples[1:])  # the first one warms up


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--schedules", type=int, default=10_000)
    options = parser.parse_args()
    steps, ms = options.steps, {}
    runners = {"tiendas": tiendas_runner, "Luigi": luigi_runner, "DBOS": dbos_runner}
    for name, runner in runners.items():
        with tempfile.TemporaryDirectory() as folder, runner(Path(folder)) as run:
            for shape in SHAPES:
                ms[name, shape] = median_ms(run, shape, steps, options.rounds)
                if name == "tiendas":
                    ms["long", shape] = median_ms(run, shape, 10 * steps, options.rounds)
    markdown.head("work", "measure", "target", "result")
    for shape in SHAPES:
        ours = ms["tiendas", shape]
        for peer, target in (("DBOS", 2), ("Luigi", 1)):
            theirs = ms[peer, shape]
            measure = f"{theirs / ours:.1f}x as fast ({ours:.0f} ms, and {theirs:.0f} ms)"
            verdict = markdown.verdict(theirs / ours >= target)
            markdown.row(f"{shape} of {steps}, beside {peer}", measure, f"{target}x", verdict)
        growth = ms["long", shape] / ours
        verdict = markdown.verdict(growth <= 12)
        measure = f"{growth:.1f}x the time of {steps}"
        markdown.row(f"{shape} of {10 * steps:,}", measure, "about 10x (12x at most)", verdict)
    with tempfile.TemporaryDirectory() as folder:
        share = idle_share(Path(folder), options.schedules, 30)
    work = f"idle, with {options.schedules:,} schedules"
    markdown.row(work, f"{share:.2%} of a core", "under 2%", markdown.verdict(share < 0.02))


if __name__ == "__main__":
    main()
