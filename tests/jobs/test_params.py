from datetime import datetime
from typing import Annotated, Literal

import pytest

from tests.jobs.stage import JOBS, PARAMS, Stage, does
from tiendas.jobs import Flow, Result, job
from tiendas.jobs.define.flow_files import load_flow
from tiendas.jobs.model.specs import JobSpec, Layer, Param
from tiendas.jobs.planning.params import RESERVED, Scope, typed
from tiendas.model.errors import BadInput

READS_MIN = '[steps.a]\njob = "work"\nparams.value = "${min}"\n'


def seen(flow, stage=None, **arguments):
    stage = stage or Stage(1)
    assert stage.run(flow, **arguments)[0] == "ok"
    return stage.values()


@pytest.fixture
def flows(tmp_path):
    root = tmp_path / "flows"
    (root / "north").mkdir(parents=True)
    files = {"b.params.toml": "min = 4", "a.params.toml": "min = 2", "f.toml": READS_MIN}
    files |= {"north/a.params.toml": "min = 7", "north/f.toml": READS_MIN}
    for name, text in files.items():
        (root / name).write_text(text)
    return root


def test_folders_count_from_outer_to_inner_and_by_name(flows):
    assert seen(load_flow(flows / "f.toml")) == {"a": "4"}
    assert seen(load_flow(flows / "north/f.toml")) == {"a": "7"}


def test_the_run_beats_the_folder_and_the_step_beats_the_run(flows):
    flow = load_flow(flows / "f.toml").step("b", "work", params={"min": 6, "value": "${min}"})
    assert seen(flow, min=5) == {"a": "5", "b": "6"}


@pytest.mark.parametrize("layers", range(1, 9))
def test_each_layer_beats_those_below_it(layers):
    names = ["store", "all", "job", "folder", "flow", "run", "parent", "step"]
    given = {name: {"value": name} if name in names[:layers] else {} for name in names}
    jobs = {"work": JobSpec("work", params=PARAMS, defaults=given["job"])}
    stage = Stage(1, jobs=jobs, params=given["store"], defaults=given["all"])
    flow = Flow("f", given["flow"]).step("parent", **does(outputs=given["parent"]))
    flow.step("child", "work", after="parent", params=given["step"])
    flow.base.layers.insert(0, Layer("folder", given["folder"]))
    assert seen(flow, stage, **given["run"])["child"] == names[layers - 1]


def test_names_are_filled_in_after_the_layers_merge():
    flow = Flow("f", {"value": "${shop}.csv", "shop": "hq"}).step("a", **does(shop="vigo"))
    assert seen(flow) == {"a": "vigo.csv"}


@pytest.mark.parametrize("tax", [{"tax": {"es": 21}}, {"tax.es": 21}])
def test_names_nest(tax):
    flow = Flow("f", tax | {"land": "${home}", "home": "es", "rate": "${tax.${land}}"})
    assert seen(flow.step("a", **does(value="${rate}"))) == {"a": "21"}


def test_outputs_reach_only_direct_children():
    flow = Flow("f", {"value": "${qty}"}).step("a", **does(outputs={"qty": 12}))
    flow.step("b", "work").step("c", "work").arrange("a & b & c")
    assert seen(flow, qty=1) == {"a": "1", "b": "12", "c": "1"}


def test_outputs_and_callers_values_are_never_expanded():
    flow = Flow("f", {"value": "<${word}>", "other": "secret"})
    flow.step("a", **does(outputs={"word": "$${other}!"})).step("b", "work", after="a")
    assert seen(flow, word="${other}") == {"a": "<${other}>", "b": "<${other}!>"}


@pytest.mark.parametrize(
    ("params", "told"),
    [
        ({"value": "${a}", "a": "${b}", "b": "${a}"}, "a cycle: value -> a -> b -> a"),
        ({"value": "${a}", "a": "${b}"}, "nothing sets 'b': value -> a -> b"),
        ({"unread": "${a}", "a": "${unread}"}, "a cycle: unread -> a -> unread"),
        ({"value": "${a"}, "never closed"),
        ({"value": "${n0}"} | {f"n{n}": f"${{n{n + 1}}}" for n in range(99)}, "too long a chain"),
        (
            {"value": "${n9}", "n0": "x"} | {f"n{n + 1}": f"${{n{n}}}" * 9 for n in range(9)},
            "65,536",
        ),
        ({"run": {"id": 1}}, "run.id is a reserved name"),
    ],
)
def test_a_bad_value_is_refused_before_anything_runs(params, told):
    stage = Stage(1)
    with pytest.raises(BadInput, match=told):
        stage.submit(Flow("f", params).step("a", "work"))
    assert not stage.events("run_started")


@pytest.mark.parametrize(
    ("step", "arguments", "told"),
    [
        (does(valeu=1), {}, "steps.b: the job work has no parameter 'valeu'"),
        (does(redo="many"), {}, "steps.b: redo must be a number"),
        (does(value="${value}"), {}, "steps.b: a cycle"),
        ({"job": "nothing", "on": "matched"}, {}, "steps.b: the job nothing is not installed"),
        ({"job": "work", "on": 5}, {}, "steps.b: the chain has no open store 5"),
        (does(), {"valeu": 1}, "nothing in the flow f reads a parameter 'valeu'"),
    ],
)
def test_a_slip_in_a_later_step_is_refused_before_anything_runs(step, arguments, told):
    with pytest.raises(BadInput, match=told):
        Stage(1).submit(Flow("f").step("a", "work").step("b", after="a", **step), **arguments)


def test_the_reserved_names(flows):
    flow, stage = load_flow(flows / "north/f.toml"), Stage(1, jobs=JOBS)
    for name in RESERVED:
        flow.step(name, **does(value=f"${{{name}}}"))
    stage.pass_time(65.25)
    values = seen(flow, stage)
    assert len(values.pop("run.uuid")) == 36
    version = values.pop("project.version")
    start = {"year": "2027", "month": "01", "day": "15", "hour": "08", "minute": "01"}
    start |= {"second": "05", "millisecond": "250", "timezone": "UTC"}
    start |= {"timestamp": "2027-01-15T08:01:05.250+00:00"}
    assert values == {f"run.start.{name}": each for name, each in start.items()} | {
        "a": "7",
        "job.name": "work",
        "job.attempt": "0",
        "flow.name": "north.f",
        "run.id": "0-1",
        "project.name": "flows",
    }
    assert load_flow(flows / "f.toml").base.version == version
    (flows / "a.params.toml").write_text("min = 3")
    assert load_flow(flows / "f.toml").base.version != version


def test_a_lone_name_keeps_its_type():
    scope = Scope([Layer("flow", {"n": 5, "same": "${n}", "text": "${n}%", "price": "$${n} $5"})])
    assert [scope.value(name) for name in ("same", "text", "price")] == [5, "5%", "${n} $5"]


@pytest.mark.parametrize(
    ("param", "good", "value", "bad"),
    [
        (Param("text"), "007", "007", "a\0b"),
        (Param("number"), "2.5", 2.5, "nan"),
        (Param("number", whole=True), "2.0", 2, "2.5"),
        (Param("flag"), "No", False, "maybe"),
        (Param("choice", choices=["a"]), "a", "a", "b"),
        (Param("datetime"), "2030-01-31 09:00", "2030-01-31T09:00:00", "soon"),
        (Param("data"), "[1]", [1], "[1"),
    ],
)
def test_types(param, good, value, bad):
    assert typed("x", param, good) == value
    with pytest.raises(BadInput, match="x must be"):
        typed("x", param, bad)


def test_a_functions_signature_gives_its_parameters():
    @job
    def order(
        context,
        what: Annotated[str, "help"],
        how: Literal["van"] = "van",
        units=2,
        at: datetime | None = None,
    ):
        """Orders."""

    assert order.spec("m").params == {
        "what": Param(required=True, help="help"),
        "how": Param("choice", default="van", choices=["van"]),
        "units": Param("number", default=2, whole=True),
        "at": Param("datetime"),
    }


@pytest.mark.parametrize(
    "state", ["failed", "timeout", "unreachable", "skipped", "cancelled", "a#b"]
)
def test_a_state_is_not_named_like_a_status(state):
    with pytest.raises(BadInput, match="state"):
        Result(state)
