"""Both ends of following a store, with a wire that the test controls."""

from tiendas.model.values import Mark
from tiendas.protocol.following import HEARTBEAT_S, LEASE_S, CopyPage
from tiendas.protocol.levels import WebLevels
from tiendas.stock.followers import LONG_PAGES_IN_FLIGHT, Followers, Portion, Source
from tiendas.transport.follower import GAP_S, Follower


class Numbers(Source):
    def __init__(self, last):
        self.last = last

    def page(self, topic, cursor):
        number = cursor[0] + 1
        more = number < self.last
        return Portion(CopyPage(bytes([number])), (number,), more) if number <= self.last else None


def following(last):
    store, follower = Followers(), Follower(WebLevels(), (0,), 7)
    store.sources[WebLevels] = Numbers(last)
    store.take(1, follower.due(0), 0)
    return store, follower


def served(store, now, steps=1):
    return [news for _ in range(steps) for _, news in store.serve(Mark(1, 1), 0, now)]


def numbers(follower, messages, now):
    return [each.page.rows[0] for news in messages for each in follower.take(news, now)]


def test_pages_come_once_and_in_order_and_no_more_than_are_acknowledged():
    store, follower = following(9)
    first, second = served(store, 0, steps=5)
    assert LONG_PAGES_IN_FLIGHT == 2
    assert numbers(follower, [second, first, first, second], 0) == [1, 2]
    store.take(1, follower.due(0), 0)
    assert numbers(follower, served(store, 0, steps=5), 0) == [3, 4] and not follower.is_current


def test_a_heartbeat_shows_that_a_page_was_lost():
    store, follower = following(1)
    served(store, 0)
    assert numbers(follower, served(store, HEARTBEAT_S), HEARTBEAT_S) == []
    later = HEARTBEAT_S + GAP_S
    store.take(1, follower.due(later), later)
    assert numbers(follower, served(store, later), later) == [1] and follower.is_current


def test_a_lease_that_is_not_renewed_lapses():
    store, _ = following(0)
    beats = [len(served(store, now)) for now in range(int(LEASE_S) + 2)]
    assert beats == [1] * int(LEASE_S) + [0, 0]
