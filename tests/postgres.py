"""A throwaway PostgreSQL server on loopback, for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support import free_port, wait_for


class Server:
    def __init__(self, folder, settings, primary=None):
        found = subprocess.run(["pg_config", "--bindir"], check=True, capture_output=True)
        self._tools = Path(os.fsdecode(found.stdout.strip()))
        self._folder = folder
        self._settings = [f"--{name}={value}" for name, value in settings.items()]
        self._as_owner = {"cwd": folder}
        self._process = None
        self.password = primary.password if primary else secrets.token_hex(8)
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self._as_owner["user"] = "postgres"
            for path in (folder, folder / "password"):
                shutil.chown(path, "postgres")
        self.port = free_port()
        self.url = self.url_of("postgres")
        options = "-D data -U shop -A scram-sha-256 --pwfile password --locale C -E UTF8 --no-sync"
        initdb = [self._tools / "initdb", *options.split()]
        if primary:
            options = "-D data --write-recovery-conf --checkpoint fast --no-sync --dbname"
            initdb = [self._tools / "pg_basebackup", *options.split(), primary.url]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._as_owner)

    def url_of(self, database):
        return f"postgresql://shop:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url_of(name)

    def execute(self, statement, url=None):
        with psycopg.connect(url or self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def require_standby(self, required=True):
        """From now on, a commit waits until a standby has it on disk."""
        names = "*" if required else ""
        self.execute(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        self.execute("SELECT pg_reload_conf()")
        shown = "SHOW synchronous_standby_names"
        wait_for(lambda: self.execute(shown) == [(names,)], "the new setting")

    def start(self):
        address = "-h", "127.0.0.1", "-p", str(self.port), "-k", ""
        command = [self._tools / "postgres", "-D", "data", *address, *self._settings]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)
        wait_for(self._answers, "PostgreSQL to start")

    def stop(self):
        """As a crash would: the next start recovers from the write-ahead log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False


@contextmanager
def postgres(standby_of=None, **settings):
    """Yields a running `Server`. Settings are PostgreSQL's own, as in shared_buffers="1GB"."""
    with tempfile.TemporaryDirectory(prefix="tiendas-postgres-") as folder:
        server = Server(Path(folder), settings, standby_of)
        try:
            server.start()
            yield server
        finally:
            server.stop()
