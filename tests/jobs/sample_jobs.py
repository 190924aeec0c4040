"""Python jobs that the tests install on their stores."""

import os
import subprocess
import sys
import time
from pathlib import Path

from tiendas.jobs import Result, job, resource
from tiendas.protocol import commands


def wait_for(path):
    while not Path(path).exists():
        time.sleep(0.02)


def mark(context, word):
    with context.path("marks").open("a") as file:
        print(context.run, word, file=file)


@resource
def connection():
    return os.urandom(8).hex()


@job
def whoami(connection):
    return {"connection": connection, "pid": os.getpid(), "environment": sorted(os.environ)}


@job(before=lambda c: mark(c, "before"), after=lambda c, r: mark(c, f"after {r and r.state}"))
def hooked(context, fail: bool = False):
    mark(context, "job")
    return 1 / 0 if fail else "fine"


@job
def leader(context):
    context.progress(0.5, "leading")
    context.report(rows=3)
    context.share(word="go")
    while "done" not in context.shared():
        time.sleep(0.02)


@job
def follower(context):
    while "word" not in context.shared():
        time.sleep(0.02)
    (peer,) = context.peers()
    context.share(done=True)
    return Result(word=context.shared()["word"], peer=[peer.step, peer.status, peer.progress])


@job
def wander(context):
    if context.attempt == 0:
        context.redo()
    if context.store == 0:
        context.redirect(1)
    return Result(attempt=context.attempt)


@job(idempotent=True)
def deliver(context, gate: str):
    """Takes in one unit, then waits for a file."""
    mark(context, f"attempt {context.attempt}")
    units = context.once("units", lambda: 1 + context.attempt)
    context.chain.write(context.store, commands.Receive({"D": units}), context.stamp(), object)
    child = subprocess.Popen(["sleep", "600"])
    context.log(f"pids {os.getpid()} {child.pid}")
    wait_for(gate)
    child.kill()


@job
def hang(context):
    child = subprocess.Popen(["sleep", "600"])
    context.log(f"pids {os.getpid()} {child.pid}")
    while True:
        pass


@job
def flood(context):
    while True:
        print("x" * 100)
        context.report(text="y" * 1000)


@job
def die():
    os._exit(3)


@job
def forks(how: str):
    """The fork returns, exits, or outlives the worker."""
    if not (child := os.fork()):
        time.sleep(600 * (how == "outlives"))
        return sys.exit(7) if how == "exits" else "fork"
    print("pids", child)
    if how == "outlives":
        os._exit(3)
    return Result("parent", code=os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


@job
def fails_at_0(context):
    return {"inverse": 1 / context.store}


@job
def mute():
    print("pid", os.getpid())
    sys.stdout.close()
    os.closerange(1, 3)


@job
def hoard():
    return {"text": "x" * 10**6}


@job
def escapes(context):
    """Its sleeper leaves the session, and loses its parent."""
    subprocess.run(["sh", "-c", "setsid sleep 600 & echo pids $!"])
    time.sleep(600)


@job
def calls(context, job: str, on: int):
    return {"status": context.call(job, [on], {}).status}
