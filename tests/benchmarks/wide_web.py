"""Every client call, HTTP route and console route, on a small chain and a large one.

Each is called with several inputs, and the slowest counts. While the console is read, a till sells
through that same console every few milliseconds, so a wait at either it or the store shows.
"""

import random
import sys
import time
from contextlib import ExitStack
from itertools import count

from ecommerce.api.endpoints import ENDPOINTS

from ecommerce import Client, Order
from tests.api_server import serving
from tests.benchmarks import chains, work
from tests.benchmarks.chains import BUSIEST
from tests.benchmarks.wide import PAUSE_S, Survey, compare
from tests.support import wait_for
from tests.web.harness import Site, csrf_in, unique
from tests.web.office import YEARLY, ended
from tests.webhook_receiver import receiving

TRIES = 3
PATH_FIELDS = "store", "id", "run", "schedule", "change"
AT_STORE = "/api/stores/{store}"


class WebSurvey(Survey):
    def __init__(self, shops, size):
        super().__init__(shops, size)
        self.chance = random.Random(1)
        self.products = work.catalogue(size.products)
        self.sold_ids = iter(self.chance.sample(range(size.orders), 20))
        self.reserved_ids = iter(self.chance.sample(range(size.reservations), 20))
        self.new_ids = count()

    def sold(self):
        return f"W{next(self.sold_ids):08d}"

    def reserved(self):
        return f"R{next(self.reserved_ids)}"

    def some(self, most):
        return self.chance.sample(self.products, min(most, len(self.products)))

    def order(self, lines=3):
        return Order(f"N{next(self.new_ids)}", dict.fromkeys(self.some(lines), 1))

    def sell_until(self, done):
        longest_s = 0.0
        while not done.wait(PAUSE_S):
            began, sale = time.perf_counter(), {"ref": unique("till"), "lines": {"TILL": 1}}
            answer = self.till.post(f"/api/stores/{BUSIEST}/sales", json=sale)
            assert answer.json().get("status") == "sold", answer.text
            longest_s = max(longest_s, time.perf_counter() - began)
        return 1000 * longest_s

    def time(self, name, call, inputs=(None,), *, bound=False):
        seconds = []
        with self.timing(name, bound=bound, selling=bound):
            for each in inputs:
                began = time.perf_counter()
                call(each)
                seconds.append(time.perf_counter() - began)
        self.rows[name] = max(seconds), *self.rows[name][1:]
        print(name, *self.rows[name][:2], file=sys.stderr)

    def request(self, http, route, requests, note="", *, bound=False):
        """Each request has the path's fields, and `json`, `data` or `params`."""
        method, path = route.split()

        def send(request):
            fields = {key: request.pop(key) for key in PATH_FIELDS if key in request}
            url = path.format_map({"store": BUSIEST} | fields)
            answer = http.request(method, url, **request)
            assert answer.status_code in (200, 303), answer.text

        who = "console" if http is self.staff else "API"
        self.time(f"{who} `{route}`{note and ', '}{note}", send, list(requests), bound=bound)

    def take(self):
        with ExitStack() as stack:
            self.site = site = stack.enter_context(Site(self.shops))
            site.receive({"TILL": work.PLENTY}, BUSIEST)
            self.till, self.staff = site.till("counter"), site.session(site.user("admin"))
            self.staff.headers["X-CSRF-Token"] = csrf_in(self.staff.get("/chain"))
            self.time("nothing, for a second", time.sleep, [1], bound=True)
            self.time("`Client()`", lambda _: Client(self.shops.folder).close())
            self.client = stack.enter_context(Client(self.shops.folder))
            self.api = stack.enter_context(serving(self.shops))
            self.read_console()
            self.call_client()
            self.call_api()
            self.write_at_console()
            self.run_jobs()
            self.expire()
            self.check_coverage()
        return self.rows

    def call_client(self):
        client = self.client

        def call(method, inputs, note="", then=id):
            name = f"`client.{method}`{note and ', '}{note}"
            self.time(name, lambda each: then(getattr(client, method)(each)), inputs)

        held = [self.order() for _ in range(2 * TRIES)]
        ids = [order.id for order in held]
        call("place", [self.order() for _ in range(TRIES)])
        call("place", [self.order(5_000)], "5,000 lines")
        call("hold", held)
        call("reserve", ids)
        call("extend", ids)
        call("confirm", [self.reserved() for _ in range(TRIES)])
        call("cancel", [self.reserved() for _ in range(TRIES)])
        call("status", [self.sold(), self.sold(), self.reserved()])
        for method in ("place_many", "place_batches"):
            call(method, [[self.order() for _ in range(10_000)]], "10,000 orders", list)
        old = [f"W{self.chance.randrange(self.size.orders):08d}" for _ in range(1_000)]
        call("statuses", [old], "1,000 scattered ids", list)
        call("availability", [self.some(most) for most in (1, 50, 5_000)], "to 5,000 products")
        call("event_page", [0] * TRIES)
        self.time("`client.reconcile`", lambda _: client.reconcile(), bound=True)

    def call_api(self):
        def request(route, *requests, note=""):
            self.request(self.api, route, requests or [{} for _ in range(TRIES)], note)

        held = [self.order() for _ in range(2 * TRIES)]
        bodies = [{"lines": order.lines, "pickup": "checkout"} for order in held]
        placing = ({"id": order.id, "json": b} for order, b in zip(held, bodies, strict=True))
        request("PUT /orders/{id}", *placing)
        request("GET /orders/{id}", {"id": self.sold()}, {"id": self.reserved()})
        wishes = {"reserve": held, "extend": held, "confirm": held[::2], "cancel": held[1::2]}
        for wish, orders in wishes.items():
            request(f"POST /orders/{{id}}/{wish}", *({"id": order.id} for order in orders))
        batch = [{"id": it.id, "lines": it.lines} for it in map(self.order, [3] * 10_000)]
        request("POST /orders", {"json": {"orders": batch}}, note="10,000 orders")
        request("GET /availability", *({"params": {"product": self.some(n)}} for n in (1, 1_000)))
        for path in ("/events", "/health", "/metrics", "/docs", "/openapi.json"):
            request(f"GET {path}")

    def read(self, path, *queries, note=""):
        requests = [{"params": query} for query in queries or [{}] * TRIES]
        self.request(self.staff, f"GET {path}", requests, note, bound=True)

    def read_console(self):
        read = self.read

        def is_complete():
            answers = [self.staff.get(f"/api/{path}").json() for path in ("stock", "sales")]
            return all(each["complete"] for each in answers) or time.sleep(0.5)

        name = "console: the chain page's first look, until it is whole"
        self.time(name, lambda _: wait_for(is_complete, timeout_s=300), bound=True)
        for path in ("/counter", "/chain", "/metrics", "/api/me", "/api/stores", "/api/ring"):
            read(path)
        searches = "", "a", self.some(1)[0], "article 00", "no such thing"
        read("/api/stock", *({"search": text} for text in searches), {"start": 10**5 - 200})
        read("/api/sales", *({"span": span} for span in ("5m", "hour", "day", "week")))
        read("/api/way", *({"order": it} for it in (self.sold(), self.reserved(), "0", "none")))
        read(f"{AT_STORE}/stock", *({"product": self.some(most)} for most in (1, 200)))
        self.read_orders("")

    def read_orders(self, note):
        lists = "open", "to_pick", "to_put_back"
        asked = [{"list": each, "order": order} for each in lists for order in ("R7", "ZZZZZZ")]
        asked += [{"list": each} for each in lists]
        self.read(f"{AT_STORE}/orders", *asked, note=note)

    def write_at_console(self):
        def write(path, *bodies, note=""):
            requests = [{"json": {"ref": unique("ref")} | body} for body in bodies]
            self.request(self.staff, f"POST {AT_STORE}/{path}", requests, note)

        baskets = [{"lines": self.order(lines).lines} for lines in (1, 30, 5_000)]
        collected = [{"order": self.reserved()} for _ in range(TRIES)]
        write("sales", *baskets, note="to 5,000 lines")
        write("deliveries", *baskets, note="to 5,000 lines")
        counts = [dict.fromkeys(each["lines"], work.PLENTY) for each in baskets]
        write("counts", *({"lines": each, "age_s": 3600} for each in counts), note="to 5,000 lines")
        write("ready", *collected)
        write("pickups", *collected)
        write("returns", {"sale": self.sold()}, {"sale": collected[0]["order"]})
        for switch in ("cut", "restore"):
            self.request(self.staff, f"POST {AT_STORE}/{switch}", [{"store": 1}])
        self.time("console: logging in", self.site.session, [self.site.user("view")])

    def run_jobs(self):
        def request(route, *requests):
            self.request(self.staff, route, requests or [{}], bound=route.startswith("GET"))

        task = {"name": "stock.check", "on": [BUSIEST]}
        request("GET /api/jobs")
        request("POST /api/runs", {"json": task | {"ref": unique("ref")}})
        run = self.staff.get("/api/runs").json()["runs"][0]["id"]
        ended(self.staff, run)
        request("GET /api/runs")
        request("GET /api/runs/{run}", {"run": run})
        request("GET /api/runs/{run}/events", {"run": run})
        request("POST /api/runs/{run}/cancel", {"run": run})
        adding = {"ref": unique("ref"), "tasks": [task], "when": YEARLY}
        request("POST /api/schedules", {"json": adding})
        request("GET /api/schedules")
        it = {"schedule": self.staff.get("/api/schedules").json()["schedules"][0]["id"]}
        request(
            "POST /api/schedules/{schedule}/edit", it | {"json": {"revision": 1, "when": YEARLY}}
        )
        request("POST /api/schedules/{schedule}/skip", it | {"json": {"turns": 1}})
        changes = [it | {"change": each} for each in ("pause", "resume", "remove")]
        request("POST /api/schedules/{schedule}/{change}", *changes)

    def expire(self):
        due = self.size.reservations
        chain = self.shops.operator()
        before = chain.statuses()[BUSIEST].reservations
        chains.reserve(self.shops, self.size, "E", time.time() + 1 + due / 5_000)
        self.read_orders("twice the reservations")
        with chain:
            wait_for(lambda: chain.statuses()[BUSIEST].reservations == before)
        self.read_orders("after a mass expiry")
        body = {"json": {"ref": unique("ref"), "order": "E7"}}
        self.request(self.staff, f"POST {AT_STORE}/put-backs", [body])
        self.time("`client.event_page`, first after a mass expiry", self.client.event_page, [0])
        events = []
        self.time("`client.events`, all of them", events.extend, [self.client.events()])
        assert sum(each.kind == "expired" for each in events) == due
        start, *rest = events[-2_001:]
        with (
            receiving() as receiver,
            serving(self.shops, "--webhook", receiver.url, "--webhook-after", start.cursor),
        ):
            name = "webhooks, to 2,000 events"
            self.time(name, wait_for, [lambda: len(receiver.posts) == len(rest)])

    def check_coverage(self):
        """`settle` needs a store that has lost its data, and `run` is for this package alone."""
        methods = {name for name in vars(Client) if name[0] != "_"} - {"close", "run", "settle"}
        wanted = [f"`client.{name}`" for name in methods]
        wanted += [f"API `{each.method} {each.path}`" for each in ENDPOINTS]
        paths = self.staff.get("/api/openapi.json").json()["paths"]
        wanted += [f"console `{verb.upper()} {path}`" for path in paths for verb in paths[path]]
        untimed = [each for each in wanted if not any(each in name for name in self.rows)]
        assert not untimed, untimed


if __name__ == "__main__":
    summary = __doc__.partition("\n")[0]
    compare(WebSurvey, summary, "call", lambda seconds: f"{1000 * seconds:,.1f} ms")
