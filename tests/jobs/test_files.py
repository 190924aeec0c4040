"""Flow files and `jobs.toml`."""

import re

import pytest

from tests.support import ROOT
from tiendas.jobs import Flow
from tiendas.jobs.define.catalogue import read_catalogue
from tiendas.jobs.define.flow_files import load_flow
from tiendas.jobs.model.specs import FlowWatchers, LockSpec, Param
from tiendas.model.errors import BadInput

A = '[steps.a]\njob = "work"\n'
B = '[steps.b]\njob = "work"\n'


def load(folder, text):
    (folder / "f.toml").write_bytes(text.encode())
    return load_flow(folder / "f.toml")


def catalogue(folder, text, name="jobs.toml"):
    (folder / name).write_bytes(text.encode())
    return read_catalogue(folder, 0, [0, 1], describe=None)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (A + 'after = ["b"]\n' + B + 'after = ["a"]', r"line 1: steps.a: a cycle: a -> b -> a"),
        (A + B + 'after = ["c"]', "line 3: steps.b: it comes after c, and there is no such step"),
        (A + A, "twice.*line 3"),
        (A + "retrys = 2", "line 3: steps.a.retrys: there is no such setting"),
        (A + 'retries = "2"', "line 3: steps.a.retries: Expected `int`"),
        (A + 'timeout = "soon"', "line 3: steps.a.timeout: 'soon' is not a length of time"),
        (A + "timeout = nan", "line 3: steps.a.timeout"),
        (A + 'after = ["a b"]', "line 3: steps.a.after: 'a b' is not a link"),
        (A + 'join = "some"', "line 3: steps.a.join: it cannot be 'some'; its words are all, any"),
        (A + 'params.x = """\nretries = 1\n"""\nretries = -1', "line 6: steps.a.retries"),
        (A + 'locks = ["a b"]', "line 3: steps.a.locks: it must be a name"),
        ("level = 7\n" + A, "line 1: level: it cannot be 7"),
        ('watchers.fail = ["w"]\n' + A, "line 1: watchers.fail: there is no such setting"),
        (A + 'like = "z"', "line 3: steps.a.like"),
        (A + 'on = "matched"', "line 1: steps.a: .* needs a link"),
        (A + 'free = "door"', "no step takes the lock door"),
        (A + 'params = "x"', "line 3: steps.a.params"),
        ('on_failure = "panic"\n' + A, "line 1: on_failure: it cannot be 'panic'"),
        ('colour = "red"\n' + A, "line 1: colour: there is no such setting"),
        ("params = 1\n" + A, "line 1: params"),
        ('arrange = "a & b | a"\n' + A + B, "line 1: arrange: .* mixes the joins"),
        ('arrange = ["a & b", "a#x | b"]\n' + A + B, "line 4: steps.b: it mixes the joins"),
        ('arrange = "a & c"\n' + A, "line 1: arrange: there is no step c"),
        ('arrange = "a & b @soon"\n' + A + B, "line 1: arrange: .* is not like"),
        ("[steps.a]\n", "line 1: steps.a: it needs a job"),
        ('[steps."a b"]\njob = "work"', "it must be a name"),
        ("steps = 3", "line 1: steps"),
        ("", "a flow needs a step"),
        ("[steps.a\n", "line 1"),
        pytest.param("x = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("x." * 100_000 + "x = 1", "nested too deeply", id="dotted"),
        pytest.param("y = {" + '"x".' * 100_000 + "x = 1}", "nested too deeply", id="inline"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="large"),
    ],
)
def test_a_broken_flow_is_refused_with_its_place(tmp_path, text, told):
    with pytest.raises(BadInput, match=f"f.toml.*{told}"):
        load(tmp_path, text)


def test_two_steps_cannot_share_a_name():
    with pytest.raises(BadInput, match="two steps"):
        Flow("f").step("a", "work").step("a", "work")


def test_a_bom_and_crlf_change_nothing(tmp_path):
    text = (ROOT / "config/flows/nightly.toml").read_text()
    plain = load(tmp_path, text).graph().plan
    assert load(tmp_path, "\ufeff" + text.replace("\n", "\r\n")).graph().plan == plain
    jobs = '[jobs.x]\nargv = ["""a\nb"""]\n'
    assert catalogue(tmp_path, "\ufeff" + jobs.replace("\n", "\r\n")).jobs["x"].argv == ["a\nb"]


@pytest.mark.parametrize(("sign", "join"), [("&", "all"), ("|", "any")])
def test_the_shorthand_links_each_source_to_each_target(sign, join):
    flow = Flow("f")
    for name in "abcd":
        flow.step(name, "work")
    steps = flow.arrange(f"a#x, b#y {sign} c, d @750").graph().steps
    for step in (steps["c"], steps["d"]):
        assert (list(map(str, step.after)), step.join, step.wait_s) == (["a#x", "b#y"], join, 0.75)


def test_a_step_is_made_from_another_and_the_flow_gives_defaults(tmp_path):
    text = f'timeout = "1m"\n{A}params = {{ x = 1, y = 2 }}\n[steps.b]\nlike = "a"\nparams.y = 3'
    step = load(tmp_path, text + '\nidle = "5s"').graph().steps["b"]
    assert (step.job, step.params, step.timeout_s, step.idle_s) == ("work", {"x": 1, "y": 3}, 60, 5)


def test_a_flow_keeps_its_schedule_watchers_and_typed_parameters(tmp_path):
    head = 'schedule.cron = "0 * * * *"\nwatchers = ["log"]\nalert = "first"\n'
    flow = load(tmp_path, head + '[params]\nn = 5\nm = { type = "flag", required = true }\n' + A)
    assert (flow.base.schedule.cron, flow.base.watchers) == (
        "0 * * * *",
        FlowWatchers(both=["log"]),
    )
    assert flow.form() == {"n": Param("number", default=5), "m": Param("flag", required=True)}


def test_a_store_adjusts_and_removes_jobs_in_a_file_of_its_own(tmp_path):
    catalogue(tmp_path, '[jobs.shared]\nargv = ["true"]')
    text = '[jobs.audit]\nenabled = false\n[jobs."stock.check"]\ndefaults.below = 9\n'
    found = catalogue(tmp_path, text + '[locks.van]\nstore = 1\nlease = "5s"', "jobs0.toml")
    assert not {"shared", "audit"} & found.jobs.keys()
    assert found.jobs["stock.check"].defaults == {"below": 9}
    assert found.locks == {"van": LockSpec(1, 1, 5.0)}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('[jobs.x]\nargv = ["${program}"]', "line 1: jobs.x: the program must be fixed"),
        ('[jobs.x]\nargv = "ls -l"', "line 2: jobs.x.argv"),
        ("[jobs.x]\nargv = []", "line 2: jobs.x.argv: it needs a program"),
        ('[jobs.x]\nargv = ["a"]\nparams.n.type = "int"', "line 3: jobs.x.params.n.type"),
        ('[jobs.x]\nargv = ["a"]\nparams.n = { type = "flag", default = 7 }', "line 3: .*default"),
        ("[jobs.x]\nhelp = 'x'", "line 1: jobs.x: it needs `argv`"),
        ("[locks.van]\nstore = 9", "line 2: locks.van.store"),
    ],
)
def test_a_broken_allow_list_allows_nothing(tmp_path, text, told):
    found = catalogue(tmp_path, text)
    assert not found.jobs
    assert re.search(f"jobs.toml.*{told}", found.problems[0])


def test_a_flow_is_explained_with_no_store_running(open_shops):
    shops = open_shops({}, start=False)
    shops.file("jobs.toml", '[params]\nshop = "vigo"')
    flow = shops.file("f.toml", '[steps.a]\njob = "export"\nparams.file = "${shop}.csv"')
    params = shops.run("tiendas", "flow", "explain", flow, "--json").line["params"]
    assert params["file"] == {"value": "vigo.csv", "source": "step", "template": "${shop}.csv"}
    assert params["shop"] == {"value": "vigo", "source": "store"}
    shops.file("jobs.toml", "")
    told = shops.run("tiendas", "flow", "explain", flow, status=2).stderr
    assert "line 1: steps.a: nothing sets 'shop': file -> shop" in told
