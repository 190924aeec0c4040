"""A parent that makes children while it places orders. It prints how many ids were placed."""

import multiprocessing
import os
import sys
import threading
import traceback

from ecommerce import Client, Order, TiendasError

SHARED = 200


def place(client, prefix, number):
    orders = [Order(f"{prefix}{each}", {sys.argv[4]: 1}) for each in range(number)]
    assert [each.status for each in client.place_many(orders)] == ["confirmed"] * number


def fork(client):
    inherited = client.place_many([Order(f"I{n}", {sys.argv[4]: 1}) for n in range(5_000)])
    next(inherited)
    children = []
    for _ in range(3):
        if child := os.fork():
            children.append(child)
            continue
        try:
            try:
                list(inherited)  # it ends either way, and does not hang
            except TiendasError as error:
                assert "forked" in str(error)
            place(client, "shared", SHARED)
            client.close()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert len(list(inherited)) == 4_999
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * 3
    return 5_000


def pools(client):
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.starmap(place, [(client, method, SHARED)] * 2)
    return 2 * SHARED


def main(way, config, channel):
    rounds, done = [], threading.Event()

    def keep_busy():
        while not done.is_set():
            place(client, f"busy{len(rounds)}-", 20)
            rounds.append(20)

    with Client(config, channel=channel) as client:
        busy = threading.Thread(target=keep_busy, daemon=True)
        busy.start()
        placed = fork(client) if way == "fork" else pools(client)
        place(client, "shared", SHARED)
        assert busy.is_alive()
        done.set()
        busy.join()
    print(placed + SHARED + sum(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:4])
