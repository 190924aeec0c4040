"""The guide's example and the sample flow, on the sample chain's stock."""

import shutil

import pytest

from tests.guides import blocks_in, follow, tiendas
from tests.support import ROOT, Shops, wait_for
from tiendas.jobs import Flow, Jobs, RunOptions
from tiendas.jobs.define.built_in import PRODUCTS_A_TRANSFER
from tiendas.model.errors import Refused


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("sample") / "config") as shops:
        for stock in (ROOT / "config").glob("stock*.json"):
            shutil.copy(stock, shops.folder)
        shutil.copytree(ROOT / "config/flows", shops.folder / "flows")
        shops.start()
        yield shops


def test_the_sample_flow_rebalances_the_sample_chain(sample):
    last = tiendas(sample, "flow run config/flows/nightly.toml --wait").lines[-1]
    steps = dict.fromkeys(("check", "restock", "backup", "report", "audit"), "ok")
    assert last == {"run": "0-1", "status": "ok", "steps": steps}
    assert [sample.level(store, "4")[0] for store in (0, 2)] == [5, 16]
    assert [sample.level(store, "6")[0] for store in (2, 1)] == [5, 49]
    assert len(list(sample.folder.glob("data/work?/stock-????????.csv"))) == 4
    assert len(list(sample.folder.glob("backups/*.db"))) == 4

    last = tiendas(sample, "flow run nightly minimum=2 --wait").lines[-1]
    assert (last["status"], last["steps"]) == ("ok", steps | {"restock": "skipped"})
    below = tiendas(sample, "flow explain nightly minimum=2").lines[0]["params"]
    assert below["below"] == {"value": 2, "source": "step", "template": "${minimum}"}
    assert below["minimum"] == {"value": "2", "source": "run"}


def test_the_guides_example_runs(sample, monkeypatch):
    monkeypatch.chdir(sample.folder.parent)
    (sample.folder / "jobs").mkdir()
    follow("jobs.md", sample)
    on_their_way = tiendas(sample, "transfer list").lines
    assert any(each["target"] == 0 and "4" in each["in_transit"] for each in on_their_way)
    tiendas(sample, "flow run restock minimum=8 --wait")
    assert tiendas(sample, "transfer list").lines == on_their_way


def test_a_rebalance_goes_round_a_cut_store_and_takes_many_products(sample):
    products = [f"{number:ñ>100}" for number in range(PRODUCTS_A_TRANSFER + 1)]
    for store, units in ((0, 1), (1, 6), (2, 9), (3, 99)):
        lines = " ".join(f"{each}={units}" for each in products)
        tiendas(sample, f"receive --id {store} {lines}")
    sample.run("asesino", "--id", 3, "-k")
    with Jobs(sample.folder) as jobs:
        (run,) = jobs.submit(Flow.of_job("stock.rebalance", on=0), {"below": 6, "receive": True})
        assert jobs.wait(run.id).status == "ok"
    sample.run("asesino", "--id", 3)
    for product in (products[0], products[-1]):
        assert [sample.level(store, product.upper())[0] for store in range(4)] == [4, 6, 6, 99]


def test_the_guides_manager_runs_the_sample_flow_and_a_down_store_costs_no_other_its_backup(sample):
    group, user, _ = blocks_in("sh", "access.md")[0].splitlines()
    for line in (group, user):
        tiendas(sample, line.removeprefix("tiendas"))
    hasty = sample.folder / "flows/nightly.toml"
    hasty.write_text(hasty.read_text().replace('"2m"', '"4s"').replace("retries = 2", ""))
    with Jobs(sample.folder) as jobs:
        wait_for(lambda: len(jobs.runs(range(4))) == 4, "every store's jobs")
        sample.kill(3)
        by = RunOptions("manager", user="manager")
        (run,) = jobs.submit(jobs.flow("nightly"), {"minimum": 0}, by, ask_first=False)
        state = jobs.wait(run.id)
        assert (state.status, sorted(state.outputs("backup"))) == ("failed", [0, 1, 2])
        assert sorted(state.outputs("report")) == [0, 1, 2]
        with pytest.raises(Refused, match="needs admin to set keep"):
            jobs.submit("backup", {"keep": 14}, by, ask_first=False)
