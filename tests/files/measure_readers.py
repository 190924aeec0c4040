"""Print the time and peak memory of the readers on large files, each in a fresh process."""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tiendas.files.export import write_table
from tiendas.files.orders import read_orders
from tiendas.files.stock import read_stock

CASES = [
    ("orders.csv", 300_000),
    ("orders.csv", 3_000_000),
    ("orders.json", 300_000),
    ("stock.csv", 100_000),
    ("stock.csv", 1_000_000),
    ("stock.xlsx", 100_000),
]


def write(path, rows):
    pick = random.Random(1).randint
    if path.stem == "orders":
        orders = ((f"W{n:07}", f"P{pick(1, 10_000)}", pick(1, 4)) for n in range(rows))
        write_table(path, ["order", "product", "quantity"], orders)
    else:
        write_table(path, ["product", "quantity"], ((f"P{n}", pick(0, 500)) for n in range(rows)))


def measure(path, rows):
    start = time.perf_counter()
    if path.stem == "orders":
        read_orders(path, max_quantity=256)
    else:
        read_stock(path, stores={})
    seconds = time.perf_counter() - start
    processes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    megabytes = max(resource.getrusage(who).ru_maxrss for who in processes) // 1024
    print(f"| {path.name} | {rows:,} | {seconds:.2f} s | {megabytes} MB |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        step, file, count = sys.argv[1:]
        {"write": write, "measure": measure}[step](Path(file), int(count))
    else:
        print("| file | rows | time | peak memory |\n| --- | --- | --- | --- |", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            for name, size in CASES:
                for step in ("write", "measure"):
                    command = [sys.executable, __file__, step, f"{folder}/{name}", str(size)]
                    subprocess.run(command, check=True)
