"""The built-in stock jobs, on two stores that have one worker each."""

import csv

import pytest

from tests.guides import tiendas
from tests.support import Shops, wait_for
from tiendas.jobs import Flow, Jobs
from tiendas.model.products import ProductEdit
from tiendas.operator import products
from tiendas.operator.side_doors import stamp


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Shops(tmp_path_factory.mktemp("pair") / "config", 2) as shops:
        shops.write_stock(0, dict.fromkeys(("A", "OLD", "GONE", "BAG"), 1) | {"B": 90})
        shops.write_stock(1, dict.fromkeys(("A", "OLD", "GONE", "BAG"), 90) | {"B": 2})
        shops.file("jobs.toml", "workers = 1")
        shops.start()
        with Jobs(shops.folder) as jobs:
            yield shops, jobs


def rebalance(jobs, on, **arguments):
    (run,) = jobs.submit(Flow.of_job("stock.rebalance", on=on), arguments)
    return run.id


def test_overlapping_rebalances_on_full_pools_ship_once_and_only_what_is_restocked(pair):
    shops, jobs = pair
    for edit in (
        ProductEdit("A", name="Apples"),
        ProductEdit("OLD", rename="NEW"),
        ProductEdit("GONE", discontinued=True),
        ProductEdit("BAG", untracked=True),
    ):
        products.edit(jobs.chain, edit, stamp(), 0)
    wait_for(lambda: list(jobs.chain.stock(1, ["NEW"])), "the catalogue to spread")
    shops.file("jobs0.toml", "workers = 2")
    states = list(map(jobs.wait, [rebalance(jobs, "*") for _ in range(3)]))
    assert [it.steps["stock.rebalance"].states for it in states] == [["ok"]] * 3
    outputs = [each for it in states for each in it.outputs("stock.rebalance").values()]
    rows = [row for each in outputs for row in each["moved"]]
    moved = sorted((row["product"], row["name"], row["units"], row["store"]) for row in rows)
    assert moved == [("A", "Apples", 4, 1), ("B", "", 3, 0), ("NEW", "", 4, 1)]
    assert [shops.level(1, each)[0] for each in ("A", "NEW", "GONE")] == [86, 86, 90]


def held_at_its_donor(shops, jobs, below):
    """A rebalance, the send that it has called, and the run that holds that up."""
    shops.file("jobs1.toml", '[jobs.nap]\nargv = ["sleep", "600"]')
    (nap,) = jobs.submit(Flow.of_job("nap", on=1, locks=["stock.send"]))
    run = rebalance(jobs, 0, below=below)

    def sends():
        return [r for r in jobs.runs([0])[0] if (r.flow, r.options.parent) == ("stock.send", run)]

    (send,) = wait_for(sends, "the call to the donor")
    return run, send, nap


def test_a_cancelled_rebalance_ships_nothing_once_its_donor_is_free(pair):
    shops, jobs = pair
    before = shops.level(1, "A")
    run, send, nap = held_at_its_donor(shops, jobs, 19)
    jobs.cancel(run)
    wait_for(lambda: jobs.show(run).status == "cancelled", "the cancel")
    jobs.cancel(nap.id)
    assert (jobs.wait(send.id).status, shops.level(1, "A")) == ("cancelled", before)


def test_a_rebalance_that_overtakes_an_interrupted_one_counts_what_that_one_asked_for(pair):
    shops, jobs = pair
    first, _, nap = held_at_its_donor(shops, jobs, 30)
    second = rebalance(jobs, 0, below=30)
    shops.kill(0)
    shops.start()
    wait_for(lambda: any(r.options.parent == second for r in jobs.runs([0])[0]), "its first call")
    jobs.cancel(nap.id)
    assert [jobs.wait(run).status for run in (first, second)] == ["ok", "ok"]
    assert shops.level(1, "A")[0] == 90 - 29


def test_a_check_names_every_product_that_is_low(pair):
    shops, jobs = pair
    names = {f"P{number:03}" for number in range(400)}
    tiendas(shops, "receive --id 0 " + " ".join(f"{name}=1" for name in names))
    told = shops.run("tiendas", "job", "run", "stock.check", "below=2", "--wait").stdout
    assert "offers shortages.csv" in told
    (member,) = jobs.show(jobs.runs([0])[0][0].id).steps["stock.check"].members
    assert len(member.outputs["shortages"]) + member.outputs["not_shown"] == 400
    assert all(row["product"] in told for row in member.outputs["shortages"])
    text = b"".join(jobs.read_file(0, member.files[0])).decode("utf-8-sig")
    assert {row["product"] for row in csv.DictReader(text.splitlines())} == names
