"""A chain of real stores with a folder for each machine, and one for the web server."""

import shutil
from contextlib import closing

from tests.support import Shops, run, wait_for
from tiendas.operator.chain import Chain
from tiendas.settings.config import Config


class Machines(Shops):
    """`folder` is the web server's and the operator's. Each store runs on `home(store)`."""

    def home(self, store):
        home = self.folder.with_name(f"{self.folder.name}-machine{store}")
        if not home.exists():
            shutil.copytree(self.folder, home, ignore=shutil.ignore_patterns("data", "*.log"))
        return home

    def data(self, store):
        return self.home(store) / "data"

    def on(self, store, *arguments, **options):
        """Runs `tiendas` on that store's machine."""
        return run("tiendas", *arguments, config=self.home(store), **options)

    def lose_disk(self, store):
        if self.runs(store):
            self.kill(store)
        shutil.rmtree(self.data(store))

    def status(self, store):
        with closing(Chain(Config(self.folder, "admin"))) as chain:
            return wait_for(lambda: chain.statuses(0.2).get(store), f"store {store}")

    def wait_for_copy(self, store):
        """Until its copy has its whole ledger."""

        def has_all():
            status = self.status(store)
            return status.copy.copied and status.copy.position == status.position

        wait_for(has_all, f"the copy of store {store}")
