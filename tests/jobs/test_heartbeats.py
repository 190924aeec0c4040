"""A dead store is noticed with no traffic."""

from tests.support import wait_for


def test_a_watcher_hears_of_a_dead_store_that_is_not_its_neighbour(open_shops):
    shops = open_shops({}, {}, {}, {})
    shops.file("watchers0.toml", '[watchers.ring]\nto = "log"\nevents = ["store_silent"]')
    shops.run("tiendas", "watcher", "list", "--id", 0)
    shops.kill(2)
    log = shops.config.data / "watchers0.log"
    wait_for(lambda: log.exists() and "Store 2 is silent" in log.read_text(), "the alert")
