"""A real console on a real chain, with users and products made to order."""

import json
import re
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

import httpx

from ecommerce import Client, Order
from tests.support import wait_for
from tiendas.model.products import ProductEdit
from tiendas.operator import products
from tiendas.operator.admin import restoring
from tiendas.operator.chain import Chain
from tiendas.operator.side_doors import stamp
from tiendas.settings import credentials
from tiendas.settings.config import Config
from tiendas.settings.users_file import UsersFile

PASSWORD = "open the till, please"
_numbers = count()


def unique(stem):
    return f"{stem}-{next(_numbers):03}"


def quick_hash(password=PASSWORD):
    """A hash names its own cost, so the console checks these as cheaply as they were made."""
    with patch.object(credentials, "SCRYPT_COST", (16, 1, 1)):
        return credentials.hash_password(password)


class Site:
    def __init__(self, shops):
        self.shops = shops
        self.access = UsersFile(shops.folder)
        self._stack = ExitStack()
        self._log, self._errors = shops.folder / "web.log", shops.folder / "web.err"

    def __enter__(self):
        with self._log.open("w") as out, self._errors.open("w") as err:
            process = self.shops.spawn(
                "tiendas", "web", "--port=0", "--json", stdout=out, stderr=err
            )
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        wait_for(lambda: self.logged("listening") or process.poll() is not None, "the console")
        assert process.poll() is None, self.errors
        self.url = self.logged("listening")[0]["url"]
        self.admin = self.till("admin")
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def errors(self):
        return self._errors.read_text()

    def logged(self, event):
        lines = map(json.loads, self._log.read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def user(self, *grants):
        name = unique("user")
        with self.access.editing() as directory:
            user = directory.add_user(name)
            user.password, user.grants = quick_hash(), {g for g in grants if g[0] != "@"}
            user.groups = {group[1:] for group in grants if group[0] == "@"}
        return name

    def client(self, **options):
        client = httpx.Client(base_url=self.url, timeout=60, trust_env=False, **options)
        self._stack.callback(client.close)
        return client

    def till(self, *grants):
        name, token = self.user(*grants), credentials.new_token()
        with self.access.editing() as directory:
            directory.users[name].tokens["test"] = credentials.hash_token(token)
        till = self.client(headers={"Authorization": f"Bearer {token}"})
        till.user = name
        return till

    def session(self, user, password=PASSWORD):
        """A client that has tried to log in. `answer` is what it was told."""
        client = self.client()
        form = {"user": user, "password": password, "csrf": csrf_in(client.get("/login"))}
        client.answer = client.post("/login", data=form)
        return client

    def product(self, units, store=0, stem="P", name=None):
        product = unique(stem)
        self.receive({product: units}, store)
        if name:
            with self.shops.operator() as chain:
                products.edit(chain, ProductEdit(product, name), stamp(), store)
        return product

    def write(self, path, store=0, **body):
        answer = self.admin.post(f"/api/stores/{store}/{path}", json={"ref": unique("ref")} | body)
        return answer.raise_for_status().json()

    def receive(self, lines, store=0):
        self.write("deliveries", store, lines=lines, confirmed=True)

    def order(self, lines, name=None, channel=None, **options):
        with Client(self.shops.folder, channel=channel) as client:
            return client.place(Order(name or unique("W"), lines), **{"pickup": "later"} | options)

    def wait_for_state(self, store, state):
        def seen():
            return self.admin.get("/api/stores").json()[store]["state"] == state

        wait_for(seen, f"store {store} to be {state}")

    def lose_records(self, store):
        """The store comes back from its copy, with nobody to say that this was complete."""
        self.shops.wait_for_copy(store)
        self.shops.lose_disk(store)
        with Chain(Config(self.shops.home(store), "admin")) as chain:
            restoring.restore(chain, store, None)
        self.shops.start([store])
        wait_for(lambda: self.admin.get("/api/stores").json()[store]["awaits_count"], "the loss")

    @contextmanager
    def cut(self, store):
        self.admin.post(f"/api/stores/{store}/cut").raise_for_status()
        try:
            yield
        finally:
            self.admin.post(f"/api/stores/{store}/restore").raise_for_status()
            self.wait_for_state(store, "up")

    @contextmanager
    def down(self, store):
        self.shops.kill(store)
        try:
            self.wait_for_state(store, "down")
            yield
        finally:
            self.shops.start([store])
            self.wait_for_state(store, "up")


def csrf_in(page):
    return re.search(r'name="csrf" value="([^"]+)"', page.text)[1]
