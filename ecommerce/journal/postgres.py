"""A journal in PostgreSQL, shared by the processes of many machines. A channel has a schema."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from ecommerce.journal.sql import FORMAT_VERSION, SCHEMA, Arguments
from tiendas.model.errors import BadInput, StorageError

TYPES = {"INTEGER": "BIGINT", "REAL": "DOUBLE PRECISION", "BLOB": "BYTEA"}

# Unless the URL says otherwise. They turn a vanished server into an error within seconds.
CONNECTION = {
    "application_name": "tiendas",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "5",
    "target_session_attrs": "read-write",  # of several hosts, the one that is not a standby
    "tcp_user_timeout": "15000",
}

# A process that freezes while it holds the lock is dropped before the others give up on it.
# Plans are made once, perhaps while a table is empty, so they are told to use the indexes.
SESSION = """
    SET idle_in_transaction_session_timeout = '20s'; SET lock_timeout = '30s';
    SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
"""


def schema_of(channel: str) -> str:
    """Plain enough to need no quoting, and short enough for PostgreSQL not to cut it."""
    plain = re.sub("[^a-z0-9]", "_", channel.lower())[:30]
    suffix = "" if plain == channel else f"__{xxh3_64_hexdigest(channel.encode())}"
    return f"tiendas_{plain}{suffix}"


def _read_url(url: str) -> dict[str, Any]:
    """No message quotes the URL: part of a password that lacks escapes can pass for a host."""
    authority, _, rest = url.partition("://")[2].partition("/")
    try:
        settings = conninfo_to_dict(url)
        has_ports = re.fullmatch("[0-9,]*", str(settings.get("port", "")))
        if has_ports and authority.count("@") <= 1 and "@" not in rest:
            return settings
    except (psycopg.Error, UnicodeError):
        pass
    raise BadInput(
        "the journal's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE "
        "(in a password, write @ as %40, / as %2F and % as %25)"
    )


@cache
def _with_placeholders(statement: str) -> str:
    return statement.replace("%", "%%").replace("?", "%s")


class Postgres:
    def __init__(self, url: str, channel: str) -> None:
        settings = _read_url(url)
        self._conninfo = make_conninfo(**CONNECTION | settings)
        self._schema = schema_of(channel)
        self._lock = (
            f"SELECT pg_advisory_xact_lock({xxh3_64_intdigest(self._schema.encode()) // 2})"
        )
        self._cursor: psycopg.Cursor[Any] | None = None
        host = ":".join(settings[key] for key in ("host", "port") if key in settings)
        self.name = f"postgresql://{host}/{settings.get('dbname', '')} (schema {self._schema})"

    def begin(self, *, synced: bool) -> None:
        # Under a stricter isolation, reads would show the journal as it was before the wait.
        unsynced = "" if synced else "SET LOCAL synchronous_commit = off; "
        self._script(f"BEGIN ISOLATION LEVEL READ COMMITTED; {unsynced}{self._lock}")

    def commit(self) -> None:
        self._script("COMMIT")

    def rows(self, query: str, arguments: Arguments = ()) -> list[Any]:
        try:
            cursor = self._connect().execute(_with_placeholders(query), arguments, binary=True)
            return cursor.fetchall()
        except psycopg.Error as error:
            raise self._explain(error) from None

    def write(self, statement: str, rows: Sequence[Arguments]) -> None:
        try:
            if len(rows) == 1:  # executemany's pipeline costs more than one row does
                self._connect().execute(_with_placeholders(statement), rows[0])
            elif rows:
                self._connect().executemany(_with_placeholders(statement), rows)
        except psycopg.Error as error:
            raise self._explain(error) from None

    def whereabouts(self) -> tuple[str, str]:
        ((started, database),) = self.rows(
            "SELECT extract(epoch FROM pg_postmaster_start_time())::text, current_database()::text"
        )
        return self.name, f"{started} {database}"

    def close(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None:
            cursor.connection.close()

    def _script(self, statements: str) -> None:
        try:
            self._connect().execute(statements, prepare=False)
        except psycopg.Error as error:
            raise self._explain(error) from None

    def _connect(self) -> psycopg.Cursor[Any]:
        if self._cursor is None:
            self._cursor = psycopg.connect(self._conninfo, autocommit=True).cursor()
            try:
                self._script(f"{SESSION} SET search_path = {self._schema}")
                self._check_format()
            except BaseException:
                self.close()
                raise
        return self._cursor

    def _check_format(self) -> None:
        if not self._tables():
            self.begin(synced=True)  # another process may be making it at this moment
            if not self._tables():
                self._create()
            self.commit()
        if "journal_format" not in self._tables():
            raise StorageError(f"{self.name} is not an ecommerce journal: use another database")
        ((version,),) = self.rows("SELECT max(version) FROM journal_format")
        if version == FORMAT_VERSION - 1:
            self._script(f"UPDATE journal_format SET version = {FORMAT_VERSION}")
        elif version != FORMAT_VERSION:
            raise StorageError(
                f"{self.name} has format {version}, and this tiendas reads {FORMAT_VERSION}: "
                "upgrade it"
            )

    def _tables(self) -> list[str]:
        query = "SELECT tablename::text FROM pg_tables WHERE schemaname = ?"
        return [table for (table,) in self.rows(query, (self._schema,))]

    def _create(self) -> None:
        # Asked first, since IF NOT EXISTS needs the right to create even when it does nothing.
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)):
            self._script(f"CREATE SCHEMA {self._schema}")
        self._script(re.sub(rf"\b({'|'.join(TYPES)})\b", lambda found: TYPES[found[0]], SCHEMA))
        self._script(f"CREATE TABLE journal_format AS SELECT {FORMAT_VERSION} AS version")
        packed = (
            "SELECT table_name::text, column_name::text FROM information_schema.columns "
            "WHERE table_schema = ? AND data_type = 'bytea'"
        )
        for table, column in self.rows(packed, (self._schema,)):
            # Compressing a decision would take longer than writing it.
            self._script(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")

    def _explain(self, error: psycopg.Error) -> StorageError:
        said = " ".join(str(error).partition("\n")[0].split())
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            advice = "let its user create a schema in the database, or own this one"
        elif isinstance(error, psycopg.errors.LockNotAvailable):
            advice = "another process keeps it locked; look for it in pg_stat_activity"
        elif self._cursor is None:
            advice = "check that PostgreSQL runs, and the URL's host, user, password and database"
        elif self._cursor.connection.closed:
            advice = "the connection was lost. Try again: nothing will be sold twice"
        else:
            advice = "see PostgreSQL's log"
        return StorageError(f"cannot use the journal at {self.name} ({said}): {advice}")
