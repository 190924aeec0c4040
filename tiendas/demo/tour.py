"""The demo's story. Every figure and outcome in it comes from the running stores."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

from tiendas.demo.generate import Sizes, order_rows, stock_rows
from tiendas.demo.scratch import ScratchChain
from tiendas.demo.stage import DemoStage
from tiendas.model.errors import TiendasError
from tiendas.operator.admin.backups import database_files
from tiendas.operator.audit.checks import audit
from tiendas.operator.chain import Chain
from tiendas.store.launcher import interruptible
from tiendas.system.output import Output
from tiendas.tables.writer import write_table

CUT, LOST = "2", "3"
RUSH = Sizes(products=40, units=2_400, orders=5_000, lines=2, sales=0)
# Each at one store only.
SPECIALITIES: tuple[dict[str, int], ...] = ({"MATE": 20}, {}, {"PONCHO": 20}, {"KETTLE": 20})

OrderRow = tuple[str, str, int]


def run_demo(out: Output) -> None:
    with ExitStack() as stack, interruptible():
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tiendas-demo-")))
        shops = stack.enter_context(ScratchChain(folder, len(SPECIALITIES)))
        opening = {}
        for store, own in enumerate(SPECIALITIES):
            stock = dict(stock_rows(Random(store), RUSH)) | own
            shops.write_stock(store, stock)
            opening[store] = sum(stock.values())
        if not out.as_json:
            out.say("Starting four stores, each a process with a database of its own...")
        shops.start()
        chain = stack.enter_context(Chain(shops.config))
        stage = stack.enter_context(DemoStage(out, chain, opening))
        Tour(stage, shops, chain, sum(opening.values())).play()


class Tour:
    def __init__(self, stage: DemoStage, shops: ScratchChain, chain: Chain, opening: int) -> None:
        self._stage = stage
        self._shops = shops
        self._chain = chain
        self._opening = opening
        self._units: Counter[str] = Counter()  # by order
        self._featured: dict[str, str] = {}  # the orders that are told one by one
        self._outcomes: dict[str, str] = {}
        self._sold_at_counter = 0

    def play(self) -> None:
        stage = self._stage
        stage.scene("1. An order goes round the ring until a store has it")
        self._write("monday.csv", ("W1", "MATE", 2), ("W2", "PONCHO", 1), ("W3", "PIANO", 1))
        self._place("monday.csv")

        stage.scene(f"2. Store {CUT} loses its network. Its counter and the other stores sell on")
        self._switch("cut", "-k")
        self._sell(CUT, "PONCHO")
        self._write("tuesday.csv", ("W4", "KETTLE", 1), ("W5", "PONCHO", 3))
        self._place("tuesday.csv")
        stage.snapshot()

        stage.scene(f"3. Store {CUT} is back. The same file again finishes what was open")
        self._switch("restore")
        self._place("tuesday.csv")

        stage.scene(f"4. Store {LOST}'s disk dies just after a sale. Its neighbour has the copy")
        self._sell(LOST, "KETTLE")
        self._lose_disk(int(LOST))
        self._write("wednesday.csv", ("W6", "KETTLE", 1), rush=False)
        self._place("wednesday.csv")

        stage.scene("5. The audit")
        stage.still()
        stage.snapshot()
        self._audit()

    def _sell(self, store: str, product: str) -> None:
        (sale,) = self._stage.run("tiendas", "sell", "--id", store, product, "1")
        self._sold_at_counter += sale["status"] == "sold"
        told = f"1 {product} at its counter: {sale['status']}"
        self._stage.tell("sale", told, status=sale["status"])

    def _lose_disk(self, store: int) -> None:
        stage, before = self._stage, self._stage.on_hand(store)
        stage.down.add(store)
        self._shops.kill(store)
        for path in database_files(self._chain.config, store):
            path.unlink()
        stage.tell("lost", f"store {store} is killed, and its data deleted", units=before)
        (restored,) = stage.run("tiendas", "restore", "--id", str(store), "--complete")
        self._shops.start([store])
        stage.down.clear()
        after, holder = stage.on_hand(store), restored["holder"]
        told = f"it is back from the copy at store {holder}, with {after:,} units"
        stage.tell("restored", told, holder=holder, units=after)

    def _write(self, name: str, *featured: OrderRow, rush: bool = True) -> None:
        rows = [*featured, *(order_rows(Random(name), name[:3].upper(), RUSH) if rush else ())]
        write_table(self._chain.config.folder / name, ("order", "product", "quantity"), rows)
        self._featured = {order: f"{units} {product}" for order, product, units in featured}
        for order, _, units in rows:
            self._units[order] += units

    def _place(self, name: str) -> None:
        results = self._stage.run("ecommerce", name, "--entry", "0")
        self._outcomes |= {each["order"]: each["status"] for each in results}
        for result in sorted(results, key=lambda each: each["order"]):
            if wanted := self._featured.get(result["order"]):
                self._stage.tell("order", f"{result['order']}, {wanted}: {_way(result)}", **result)
        others = [each for each in results if each["order"] not in self._featured]
        counts = Counter(
            "already placed" if each.get("replayed") else each["status"] for each in others
        )
        summary = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
        if others:
            self._stage.tell("orders", f"{len(others):,} more orders: {summary}", counts=counts)

    def _switch(self, step: str, *options: str) -> None:
        (line,) = self._stage.run("asesino", "--id", CUT, *options)
        self._stage.tell(step, f"store {line['store']} is {line['state']}", **line)

    def _audit(self) -> None:
        """The ledgers' own audit, then the shelves against what the buyers were told."""
        found = audit(self._chain)
        left = sum(self._stage.on_hand(store.id) for store in self._chain.config.network.active)
        confirmed = [order for order, status in self._outcomes.items() if status == "confirmed"]
        online, counter = sum(self._units[order] for order in confirmed), self._sold_at_counter
        adds_up = self._opening - online - counter == left
        self._stage.tell(
            "units",
            f"{self._opening:,} units at opening - {online:,} online - {counter} at the counter "
            f"{'=' if adds_up else 'is not'} {left:,} left",
            opening=self._opening,
            online=online,
            counter=counter,
            left=left,
        )
        ok = found.ok and adds_up
        verdict = "audit ok: every ledger adds up, and no order was filled twice"
        self._stage.tell("audit", verdict if ok else "the audit found a fault", ok=ok)
        if not ok:
            raise TiendasError(f"the demo's chain does not add up: {found}")


def _way(result: dict[str, Any]) -> str:
    where = "".join(f" at store {store}" for store in result["stores"])
    if result.get("replayed"):
        return f"already placed, and still {result['status']}{where}"
    if "reason" in result:
        return f"{result['status']}, as {result['reason']}"
    trail = [
        f"{how} {', '.join(map(str, result[how]))}" for how in ("visited", "skipped") if result[how]
    ]
    return f"{result['status']}{where} ({'; '.join(trail)})"
