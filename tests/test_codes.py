"""Programs tell failures and reasons apart by their codes, all of which the manual lists."""

import pickle
import re

import msgspec
import pytest

from ecommerce.journal.records import Decision
from ecommerce.rules.results import NO_TRAIL, result_of
from ecommerce.rules.store_health import Ring
from tests.scene import Scene
from tests.stock.lone_store import LoneStore
from tests.support import ROOT
from tiendas.model.baskets import Baskets
from tiendas.model.errors import Facts, NoAnswer, ReasonCode, Refused
from tiendas.model.values import Status
from tiendas.operator import counter
from tiendas.operator.side_doors import stamp
from tiendas.protocol import commands


def test_the_manual_lists_each_code_once():
    page = (ROOT / "docs/codes.md").read_text("utf-8")
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == sorted(ReasonCode)


def test_an_error_keeps_its_code_and_facts_between_processes():
    error = pickle.loads(pickle.dumps(Refused("no", ReasonCode.SHORT, Facts(order="W1"))))
    assert (str(error), error.code, error.facts.order) == ("no", "short", "W1")
    assert (Refused("no").code, NoAnswer("no").code) == ("refused", "no_answer")


def test_a_reason_has_the_same_code_when_it_is_read_from_the_journal():
    scene = Scene({"A": 1}, {})
    scene.set_ring(Ring((0, 1), paused=frozenset({0})))
    assert scene.place("W1", {"A": 1}, stores=(0,)).reason_code == "stores_closed"
    assert scene.status("W1").reason_code == "stores_closed"
    scene.stores[1].router.cut()
    assert scene.place("W2", {"A": 1}).reason_code == "no_answer"
    assert scene.status("W2").reason_code == "no_answer"
    assert scene.place("W2", {"A": 2}).reason_code == "other_lines"
    assert (scene.play(scene.shop.look_up(["W3"], 2.0)).ending).code == "unknown_order"


def test_a_reason_that_was_stored_with_no_code_is_still_told():
    new = Decision(0.0, Baskets.of([{"A": 1}]), Status.CONFIRMED, 0.0, reason="store 2 is paused")
    first_release = msgspec.msgpack.encode(msgspec.structs.astuple(new)[:9])
    state = msgspec.msgpack.decode(first_release, type=Decision).state("W1", 1, 0, pending=False)
    result = result_of(state, NO_TRAIL, replayed=False)
    assert (result.reason, result.reason_code) == ("store 2 is paused", "unspecified")


def test_a_shortage_has_one_code_online_and_at_the_counter():
    scene = Scene({"A": 2})
    assert scene.place("W1", {"A": 2}, wish=Status.RESERVED, hold_s=60).reason_code is None
    scene.at_counter(0, commands.Sell({"A": 1}, override=True))
    assert (
        scene.play(scene.shop.wish(["W1"], Status.CONFIRMED, 0, 2)).results[0].reason_code
        == "short"
    )
    refusal = scene.at_counter(0, commands.Pickup("W1"))
    assert (refusal.code, refusal.facts) == ("short", Facts(order="W1", lines={"A": 1}))
    scene.at_counter(0, commands.Receive({"A": 1}))
    assert scene.status("W1").reason_code == "confirm_again"


@pytest.mark.parametrize(
    ("action", "ref", "code", "facts"),
    [
        (commands.Sell({"A": 2}), "sale", "ref_reused", Facts(ref="sale")),
        (commands.Pickup("W1"), None, "not_waiting", Facts(order="W1")),
        (commands.MarkPutBack("W1"), None, "not_to_put_back", Facts(order="W1")),
        (commands.Return("other", None, False, 0), None, "not_sold", Facts()),
        (
            commands.Return("sale", {"A": 2}, False, 0),
            None,
            "more_than_sold",
            Facts(lines={"A": 1}),
        ),
        (commands.Count({"A": 1}, None), None, "count_needs_time", Facts(lines={"A": -1})),
        (commands.SendTransfer(0, {"A": 1}), None, "empty_transfer", Facts()),
        (commands.SendTransfer(1, {"A": 9}), None, "too_few_to_send", Facts(lines={"A": 4})),
        (commands.ReceiveTransfer("T"), None, "unknown_transfer", Facts(transfer="T")),
    ],
)
def test_a_stores_refusal_has_its_code_and_facts(action, ref, code, facts):
    store = LoneStore({"A": 5})
    store.do(commands.Sell({"A": 1}), "sale")
    refusal = store.do(action, ref)
    assert (refusal.code, refusal.facts) == (code, facts)


def test_a_refusal_comes_through_the_side_door_with_its_store(four_stores):
    with four_stores.operator() as chain, pytest.raises(Refused) as refusal:
        counter.pickup(chain, 1, "never placed", stamp())
    assert refusal.value.code == "not_waiting"
    assert refusal.value.facts == Facts(stores=(1,), order="never placed")


def test_json_lines_and_reports_have_the_code(web_shop, tmp_path):
    product, report = web_shop.product(1), tmp_path / "report.json"
    file = web_shop.file("coded.csv", f"order,product,quantity\n{product},{product},1\n")
    assert "reason_code" not in web_shop.ecommerce(file).line
    file.write_text(f"order,product,quantity\n{product},{product},2\n")
    assert web_shop.ecommerce(file, "--dry-run").line["reason_code"] == "other_lines"
    assert web_shop.ecommerce(file, "--report", report).line["reason_code"] == "other_lines"
    assert [row["reason_code"] for row in msgspec.json.decode(report.read_bytes())] == [
        "other_lines"
    ]
