"""A chain of real stores with a folder for each machine, and one for the web server."""

import shutil

from tests.support import Shops, run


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
