"""A site with the plugin, in memory. test_real_shop.py checks its answers against a real one."""

import base64
import hmac
import json
import re
import secrets
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx

from tests.ecommerce.woocommerce.harness import Bought

PAID = ("processing", "tiendas-ready", "completed")
AFTER_PAYING = {
    "now": "processing",
    "transfer": "on-hold",
    "later": "pending",
    "declined": "failed",
}


class StandIn:
    def __init__(self, plugin, connector, key):
        self.key, self._http = (
            base64.b64decode(key),
            httpx.Client(base_url=connector, trust_env=False),
        )
        self.products, self.orders, self.pickup_stores = {}, {}, []
        self.lock, self._ids, self._modified, self._notes = threading.RLock(), count(100), {}, {}
        self._turn, self._is_down, self._refunded = 0, False, {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Routes)
        self._server.site = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._http.close()

    # As its staff and shoppers use it

    def shopper(self, classic=False):
        return Shopper(self)

    def add_product(self, sku, level, name="Thing", kind="simple", parent=None, barcode=""):
        name = f"{self.products[parent]['name']} - S" if parent else re.sub("<[^>]+>", "", name)
        fields = {"kind": "variation" if parent else kind, "parent": parent, "name": name}
        fields |= {"attributes": "", "sku": sku, "barcode": barcode, "level": level}
        product = self._add(self.products, **fields, backorders=False, link="")
        self.ask("changed", {"products": [product]})
        return product

    def level(self, product):
        return self.products[product]["level"]

    def set_level(self, product, level):
        self._change(self.products[product], level=level)
        self.ask("changed", {"products": [product]})

    def add_order(self, product, status):
        order = self.new_order({product: 1})
        self.set_status(order, status)
        return order

    def new_order(self, cart):
        items = [self.products[product] for product in cart]
        items = [
            {name: it[name] for name in ("name", "link", "sku")}
            | {"virtual": False, "quantity": cart[it["id"]]}
            for it in items
        ]
        fields = {"tag": secrets.token_hex(2), "status": "pending", "paid": False, "items": items}
        order = self._add(self.orders, **fields, ship=False, store=None, url=self.url, told=[])
        self.orders[order]["to_pay"] = ""
        self._notes[order], self._refunded[order] = [], 0
        return order

    def status(self, order):
        return self.orders[order]["status"]

    def set_status(self, order, status):
        self._change(self.orders[order], status=status, paid=status in PAID)
        self.ask("changed", {"orders": [order]})

    def notes(self, order):
        return [*self._notes[order]]

    def set_quantity(self, order, quantity):
        self.orders[order]["items"][0]["quantity"] = quantity - self._refunded[order]
        self.set_status(order, self.status(order))

    def refund(self, order, quantity):
        ordered = self.orders[order]["items"][0]["quantity"] + self._refunded[order]
        self._refunded[order] += quantity
        self.set_quantity(order, ordered)

    def delete(self, order, for_good):
        if not for_good:
            return self.set_status(order, "trash")
        with self.lock:
            del self.orders[order]
        return self.ask("changed", {"orders": [order]})

    @contextmanager
    def down(self):
        self._is_down = True
        yield
        self._is_down = False

    # As the plugin does

    def signature(self, message_id, at, body):
        digest = hmac.digest(self.key, f"{message_id}.{at}.{body}".encode(), "sha256")
        return f"v1,{base64.b64encode(digest).decode()}"

    def ask(self, action, question):
        call, at, body = (
            f"{action}_{secrets.token_hex()}",
            str(int(time.time())),
            json.dumps(question),
        )
        headers = {"webhook-id": call, "webhook-timestamp": at}
        headers["webhook-signature"] = self.signature(call, at, body)
        with suppress(httpx.TransportError):
            got = self._http.post(f"/{action}", content=body, headers=headers, timeout=15).json()
            assert got["signature"] == self.signature(f"re_{call}", got["at"], got["body"])
            return json.loads(got["body"])
        return None

    def respond(self, action, headers, body):
        call, at = headers["webhook-id"], headers["webhook-timestamp"]
        if self._is_down:
            return 502, {}
        if not call.startswith(action) or headers["webhook-signature"] != self.signature(
            call, at, body
        ):
            return 401, {}
        with self.lock:
            answer = json.dumps(getattr(self, f"answer_{action}")(**json.loads(body)))
        return 200, {
            "body": answer,
            "at": at,
            "signature": self.signature(f"re_{call}", at, answer),
        }

    def restore_level(self, product, level):
        """As a backup does: nothing is dated, and nobody is told."""
        with self.lock:
            self.products[product]["level"] = level
            self._turn -= 1

    def answer_changes(self, since):
        orders = [it for it in self.orders if self._modified[it] >= (since or 0)]
        if since is None:
            orders = [it for it in orders if self.status(it) in ("on-hold", *PAID[:2])]
        products = [it for it in self.products if self._modified[it] >= (since or 0)]
        return {"now": int(time.time()), "orders": orders, "products": products, "turn": self._turn}

    def answer_orders(self, ids):
        return [self.orders[each] for each in ids if each in self.orders]

    def answer_products(self, ids):
        return [self.products[each] for each in ids if each in self.products]

    def answer_report(self, order, seen_status, seen_notes, status, notes):
        found = self.orders.get(order)
        if not found or (found["status"], len(found["told"])) != (seen_status, seen_notes):
            return False
        status = status or seen_status
        self._notes[order] += [note["text"] for note in notes if note["text"]]
        told = found["told"] + [note["key"] for note in notes]
        self._change(found, status=status, paid=status in PAID, told=told)
        return True

    def answer_levels(self, turn, shelves):
        if is_written := turn == self._turn:
            self._turn += 1
            for shelf in shelves:
                level = (
                    {} if shelf["level"] is None else {"level": shelf["level"], "backorders": False}
                )
                self._change(self.products[shelf["id"]], link=shelf["link"], **level)
        return {"written": is_written, "turn": self._turn}

    def answer_stores(self, stores):
        self.pickup_stores = stores
        return True

    def _add(self, table, **fields):
        with self.lock:
            number = next(self._ids)
            table[number] = {"id": number}
            self._change(table[number], **fields)
        return number

    def _change(self, row, **fields):
        with self.lock:
            row |= fields
            self._modified[row["id"]] = int(time.time())


class Routes(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        status, answer = self.server.site.respond(self.path.split("%2F")[-1], self.headers, body)
        with suppress(ConnectionError):  # the connector has been killed
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class Shopper:
    """WooCommerce's own look at the levels is left out, so the hold alone decides."""

    def __init__(self, site):
        self._site, self._cart, self._order, self._earlier = site, None, None, []

    def check_out(self, cart, store=None, pay="now"):
        self.fill(cart, store)
        return self.pay(pay)

    def fill(self, cart, store):
        if cart != self._cart:
            self._earlier = [self._order] if self._order else []
            self._order = self._site.new_order({item.id: units for item, units in cart.items()})
        self._cart = cart
        self._site.orders[self._order] |= {"ship": store is None, "store": store}

    def pay(self, how="now"):
        site, order = self._site, self._order
        site.orders[order] |= {"status": "pending", "to_pay": "$15.00" if how == "now" else ""}
        question = {"order": site.orders[order], "replaces": site.answer_orders(self._earlier)}
        answer = site.ask("hold", question) or {"verdict": "unsure"}
        if answer["verdict"] != "held":
            site.set_status(order, "checkout-draft")
            why = "no stock just now" if answer["verdict"] == "unsure" else f"not enough: {answer}"
            return Bought(None, why)
        for item, units in self._cart.items():
            if not site.products[item.id]["link"]:
                site.set_level(item.id, site.level(item.id) - units)
        site.set_status(order, AFTER_PAYING[how])
        return Bought(None, "declined") if how == "declined" else Bought(order)
