import json
import sys

import pytest

from killer import cli
from tests.support import run
from tiendas.stock.reservations import Reservations


def simulate(*arguments, **options):
    return run("asesino", "simulate", *arguments, **options)


def test_runs_are_the_same_whatever_the_hash_seed_and_the_workers(tmp_path):
    def summary(hash_seed, workers):
        options = {"env": {"PYTHONHASHSEED": hash_seed}, "cwd": tmp_path}
        line = simulate("--seed", 3, "--seeds", 12, "--workers", workers, "--json", **options).line
        return line | {"seconds": None}

    first = summary("1", workers=1)
    assert (first["first_seed"], first["seeds"], first["failed"]) == (3, 12, 0)
    assert first["coverage"]["orders"]["confirmed"] > 0
    assert summary("2", workers=2) == first
    assert list(tmp_path.iterdir()) == []


def test_a_trace_is_the_same_whatever_the_hash_seed():
    one, other = (
        simulate("--seed", 1, "--trace", env={"PYTHONHASHSEED": each}).stdout.splitlines()
        for each in "12"
    )
    assert one[:-1] == other[:-1]
    assert one[0].split() == ["0.0000", "store", "0", "starts"]
    assert any("the faults stop" in line for line in one)
    assert one[-1].startswith("Seed 1: every promise held")


@pytest.mark.parametrize("arguments", [("--seeds", 0), ("--seeds", 2, "--trace")])
def test_bad_usage_is_exit_2(arguments):
    assert "--seed" in simulate(*arguments, status=2).stderr


@pytest.fixture
def failing(monkeypatch, capfd):
    """Runs the command in this process, where nothing expires."""
    monkeypatch.setattr(Reservations, "expire", lambda *_: [])

    def output(*arguments):
        words = ["asesino", "simulate", "--workers", "1", *map(str, arguments)]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as stop:
            cli.main()
        assert stop.value.code == 1
        return capfd.readouterr().out

    return output


def test_a_failure_is_exit_1_with_its_seed_and_its_story(failing):
    *failures, summary = map(json.loads, failing("--seeds", 5, "--json").splitlines())
    assert summary["failed"] == len(failures) > 0
    seed, failure = next((f["seed"], f["failure"]) for f in failures if "holds" in f["failure"])
    order = failure.split()[-4]
    said = failing("--seed", seed)
    assert f"Seed {seed} FAILED: a cut store keeps trading: store " in said
    assert f"asesino simulate --seed {seed} --trace" in said
    assert any("commits Kept" in line and order in line for line in said.splitlines())
