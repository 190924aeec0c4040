"""Drives a real WooCommerce as its staff and its shoppers do. It changes the site's settings."""

import html
import io
import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from tests.ecommerce.woocommerce.harness import Bought
from tests.needs import WOOCOMMERCE_SITE

ADDRESS = {
    "first_name": "Test",
    "last_name": "Shopper",
    "address_1": "1 Main Street",
    "city": "Fresno",
    "state": "CA",
    "postcode": "93650",
    "country": "US",
}
EMAIL = "shopper@example.test"
GATEWAYS = {"now": "cod", "transfer": "bacs", "later": "later", "declined": "declined"}
DOWN_S = 60


def field(page, name):
    return re.search(rf'name="{name}" value="(\w+)"', page.text)[1]


def plain(text):
    return html.unescape(re.sub("<[^>]+>", "", text)).strip()


class RealSite:
    def __init__(self, plugin, connector, key):
        self.url = os.environ[WOOCOMMERCE_SITE].rstrip("/")
        self.user, self.password = os.environ["TIENDAS_TEST_LOGIN"].split(":", 1)
        self._http = self.new_client()
        self._http.get("/wp-login.php")
        self._http.post("/wp-login.php", data={"log": self.user, "pwd": self.password})
        self._nonce = self._http.get("/wp-admin/admin-ajax.php?action=rest-nonce").text
        self._install("tiendas", Path(plugin).read_bytes())
        with ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.write(Path(__file__).with_name("gateway.php"), "gateway/gateway.php")
        self._install("gateway", packed.getvalue())
        self._settings = {"address": connector, "key": key}
        self.set_plugin()
        for gateway in ("cod", "bacs"):
            self.api("PUT", f"wc/v3/payment_gateways/{gateway}", enabled=True)
        if not (rates := self.api("GET", "wc/v3/shipping/zones/0/methods")):
            rates = [self.api("POST", "wc/v3/shipping/zones/0/methods", method_id="flat_rate")]
        self.post_rate = f"{rates[0]['method_id']}:{rates[0]['instance_id']}"
        page = {"title": "Classic", "content": "[woocommerce_checkout]", "status": "publish"}
        self._classic = self.api("POST", "wp/v2/pages", **page)["id"]
        block = self.api("GET", "wc/v3/settings/advanced/woocommerce_checkout_page_id")["value"]
        self.checkout_path = f"/?page_id={block}"
        self.classic_path = f"/?page_id={self._classic}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api("DELETE", f"wp/v2/pages/{self._classic}", force=True)
        self._http.close()

    def new_client(self):
        return httpx.Client(base_url=self.url, timeout=300, trust_env=False, follow_redirects=True)

    def api(self, method, route, **fields):
        query = {"rest_route": f"/{route}"} | (fields if method == "GET" else {})
        body, headers = None if method == "GET" else fields, {"x-wp-nonce": self._nonce}
        answer = self._http.request(method, "/", params=query, json=body, headers=headers)
        assert answer.is_success, answer.text[:500]
        return answer.json()

    def set_plugin(self, **more):
        path = "/wp-admin/admin.php?page=wc-settings&tab=integration&section=tiendas"
        form = {f"woocommerce_tiendas_{k}": v for k, v in (self._settings | more).items()}
        form |= {"_wpnonce": field(self._http.get(path), "_wpnonce"), "save": "Save"}
        return plain(self._http.post(path, data=form).text)

    def shopper(self, classic=False):
        return RealShopper(self, classic)

    def add_product(self, sku, level, name="Thing", kind="simple", parent=None, barcode=""):
        fields = {"sku": sku, "regular_price": "5", "global_unique_id": barcode}
        fields |= {"manage_stock": level is not None, "stock_quantity": level}
        if parent:
            size = [{"name": "Size", "option": "S"}]
            route = f"wc/v3/products/{parent}/variations"
            return self.api("POST", route, attributes=size, **fields)["id"]
        if kind == "variable":
            fields["attributes"] = [{"name": "Size", "options": ["S", "M"], "variation": True}]
        return self.api("POST", "wc/v3/products", name=name, type=kind, **fields)["id"]

    def level(self, product):
        time.sleep(0.1)  # the site has few workers
        found = self.api("GET", f"wc/v3/products/{product}", _fields="stock_quantity")
        return found["stock_quantity"]

    def set_level(self, product, level):
        self.api("PUT", f"wc/v3/products/{product}", stock_quantity=level)

    def add_order(self, product, status):
        items = [{"product_id": product, "quantity": 1}]
        return self.api("POST", "wc/v3/orders", line_items=items, status=status)["id"]

    def status(self, order):
        time.sleep(0.1)
        return self.api("GET", f"wc/v3/orders/{order}")["status"]

    def set_status(self, order, status):
        self.api("PUT", f"wc/v3/orders/{order}", status=status)

    def notes(self, order):
        time.sleep(0.1)
        return [plain(each["note"]) for each in self.api("GET", f"wc/v3/orders/{order}/notes")]

    def set_quantity(self, order, quantity):
        items = [{"id": self._first_item(order), "quantity": quantity}]
        self.api("PUT", f"wc/v3/orders/{order}", line_items=items)

    def refund(self, order, quantity):
        items = [{"id": self._first_item(order), "quantity": quantity, "refund_total": 1}]
        route = f"wc/v3/orders/{order}/refunds"
        self.api("POST", route, amount="1", line_items=items, api_refund=False, api_restock=True)

    def delete(self, order, for_good):
        self.api("DELETE", f"wc/v3/orders/{order}", force=for_good)

    @contextmanager
    def down(self):
        if not (stop := os.environ.get("TIENDAS_TEST_STOP")):
            pytest.skip("give the commands TIENDAS_TEST_STOP and TIENDAS_TEST_START")
        subprocess.run(stop, shell=True, check=True)
        try:
            yield
            time.sleep(DOWN_S)
        finally:
            subprocess.run(os.environ["TIENDAS_TEST_START"], shell=True, check=True)

    def _first_item(self, order):
        return self.api("GET", f"wc/v3/orders/{order}")["line_items"][0]["id"]

    def _install(self, name, packed):
        route = f"wp/v2/plugins/{name}/{name}"
        if f"{name}/{name}" in [each["plugin"] for each in self.api("GET", "wp/v2/plugins")]:
            self.api("PUT", route, status="inactive")
            self.api("DELETE", route)
        nonce = field(self._http.get("/wp-admin/plugin-install.php?tab=upload"), "_wpnonce")
        self._http.post(
            "/wp-admin/update.php?action=upload-plugin",
            data={"_wpnonce": nonce},
            files={"pluginzip": (f"{name}.zip", packed)},
        )
        self.api("PUT", route, status="active")


class RealShopper:
    """She sends what the block checkout sends, or else the classic form."""

    def __init__(self, site, classic):
        self._site, self._classic, self.http = site, classic, site.new_client()
        self._nonce, self._cart = "", {}
        self._store_api("GET", "cart")

    def check_out(self, cart, store=None, pay="now"):
        refusal = self.fill(cart, store)
        return Bought(None, refusal) if refusal else self.pay(pay)

    def fill(self, cart, store):
        for item, units in cart.items():
            if item not in self._cart:
                added = self._store_api("POST", "cart/add-item", id=item.id, quantity=units)
                if "message" in added:
                    return plain(added["message"])
        self._cart = cart
        self._rate = self._site.post_rate if store is None else f"tiendas_pickup:store{store}"
        self._store_api("POST", "cart/update-customer", shipping_address=ADDRESS)
        self._store_api("POST", "cart/select-shipping-rate", rate_id=self._rate)
        if self._classic:
            page = self.http.get(self._site.classic_path)
            self._form_nonce = field(page, "woocommerce-process-checkout-nonce")
        return None

    def pay(self, how="now"):
        billing = ADDRESS | {"email": EMAIL, "phone": "5595550100"}
        if self._classic:
            form = {f"billing_{name}": value for name, value in billing.items()}
            form |= {"shipping_method[0]": self._rate, "payment_method": GATEWAYS[how]}
            form["woocommerce-process-checkout-nonce"] = self._form_nonce
            said = self.http.post("/?wc-ajax=checkout", data=form).json()
        else:
            addresses = {"billing_address": billing, "shipping_address": ADDRESS}
            said = self._store_api("POST", "checkout", payment_method=GATEWAYS[how], **addresses)
        return Bought(said.get("order_id"), plain(said.get("message") or said.get("messages", "")))

    def _store_api(self, method, route, **fields):
        query, headers = {"rest_route": f"/wc/store/v1/{route}"}, {"nonce": self._nonce}
        answer = self.http.request(method, "/", params=query, json=fields or None, headers=headers)
        self._nonce = answer.headers.get("nonce", self._nonce)
        return answer.json()
