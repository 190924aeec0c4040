"""Ways for a disk to fail a SQLite file."""

import os
from random import Random

PAGE = 4096


def empty(path):
    os.truncate(path, 0)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite_the_header(path):
    path.write_bytes(b"\xff" * 100 + path.read_bytes()[100:])


def scramble_the_pages(path):
    data = path.read_bytes()
    path.write_bytes(data[:PAGE] + Random(0).randbytes(len(data) - PAGE))


DAMAGE = [empty, cut_short, overwrite_the_header, scramble_the_pages]

_SMALL_DISK = """
data=$1; size=$2; shift 2
mount -t tmpfs -o "size=${size}k" tmpfs "$data" || exit 99
"$@"
status=$?
cp -r "$data" "$data.left" && umount "$data" && cp -r "$data.left/." "$data"
exit $status
"""


def on_small_disk(shops, command, size_kb):
    """The command, with data/ on a small disk of its own. What it leaves there is copied out."""
    shops.config.make_data_folder()
    alone = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    return [*alone, "sh", "-c", _SMALL_DISK, "sh", shops.config.data, str(size_kb), *command]
