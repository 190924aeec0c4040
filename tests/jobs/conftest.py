import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, Shops
from tiendas.jobs import Jobs

COMMANDS = f"""
[jobs.echo]
argv = [{json.dumps(sys.executable)}, "-Sc", '''
import json, os, sys
given = json.load(open(os.environ["TIENDAS_JOB_INPUT"]))
seen = dict(argv=sys.argv[1:], given=given["params"], cwd=os.getcwd(), environment=dict(os.environ))
json.dump(dict(state="echoed", outputs=seen), open(os.environ["TIENDAS_JOB_OUTPUT"], "w"))
''', "${{text}}"]
params.text = {{ type = "text", required = true }}
params.folder = {{ default = "here" }}
workdir = "${{folder}}"
env = {{ GREETING = "hi ${{text}}" }}

[jobs.write]
argv = ["sh", "-c", 'test -z "$1" || printf %s "$1" > "$TIENDAS_JOB_OUTPUT"; exit $2', "sh", "${{json}}", "${{exit}}"]
params = {{ json = {{ default = "" }}, exit = {{ type = "number", default = 0 }} }}

[jobs.sleep]
argv = ["sh", "-c", "sleep 600 & echo pids $$ $!; wait"]

[jobs.timeout]
argv = ["timeout", "600", "sh", "-c", "echo pids $$ $PPID; exec sleep 600"]

[jobs.setsid]
argv = ["setsid", "--wait", "sh", "-c", "sleep 600 & echo pids $$ $!; wait"]

[jobs.daemon]
argv = ["sh", "-c", '(setsid sleep 600 & echo pids $!); sleep $1', "sh", "${{s}}"]
params.s = {{ default = "600" }}

[jobs.starts]
argv = [{json.dumps(sys.executable)}, "-m", "tiendas", "job", "run", "sleep", "--on", "1", "--wait"]
env = {{ PYTHONPATH = {json.dumps(str(ROOT))} }}

[jobs.yes]
argv = ["yes"]

[jobs.missing]
argv = ["no-such-program"]

[jobs.talk]
before = ["echo", "before"]
argv = ["echo", '@tiendas {{"progress": 0.5, "data": {{"rows": 3}}, "share": {{"k": 1}}}}']
after = ["printf", 'after \\033[2J']
"""  # noqa: E501


@pytest.fixture(scope="package")
def running(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("jobs"), 2) as shops, pytest.MonkeyPatch.context() as patch:
        shops.write_stock(0, {"A": 1000})
        shops.file("jobs.toml", COMMANDS)
        (shops.folder / "jobs").mkdir()
        shutil.copy(Path(__file__).with_name("sample_jobs.py"), shops.folder / "jobs")
        patch.setenv("A_SECRET", "of the store")
        shops.start()
        patch.undo()
        yield shops


@pytest.fixture
def shops(running):
    """Two stores with the sample jobs. One that an earlier test killed is started again."""
    running.start()
    return running


@pytest.fixture
def jobs(shops):
    with Jobs(shops.folder) as jobs:
        yield jobs
