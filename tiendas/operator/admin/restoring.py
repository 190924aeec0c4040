"""Brings a store back from the furthest of its copies and backups."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tiendas.copies.places import Place
from tiendas.model.errors import BadInput, NoAnswer, Refused, StorageError, TiendasError
from tiendas.operator.admin import backups
from tiendas.operator.chain import Chain
from tiendas.protocol.copies import CopyEnd, CopyPart, Known, ReadCopy, ReadKnown
from tiendas.protocol.following import CopyPage
from tiendas.stock.books import Books
from tiendas.store.copy_folder import copies_of
from tiendas.store.copy_pages import Pages
from tiendas.store.database import COMPLETE, Database
from tiendas.store.database_lock import is_running, lock_database
from tiendas.store.launcher import is_this_machine
from tiendas.system import udp
from tiendas.system.output import local_time


class Restored(Struct, frozen=True):
    store: int
    file: str | None  # None for a copy that came over the network, and for an empty store
    entries: int
    last_entry_at: datetime | None
    set_aside: str | None  # the folder with the files that it replaced
    holder: int | None = None  # the store that the copy came from
    complete: bool = False
    doubt: str | None = None  # why it cannot be complete
    further_at: int | None = None  # a store with a further copy, to catch up with at the start
    silent: list[int] = []  # stores that could not be asked
    passed_over: list[str] = []  # why something further could not be used
    awaits_counts: bool = False  # from an earlier loss


class _Candidate(NamedTuple):
    rank: tuple[int, int, int]
    source: Path | int  # a file, or the store that holds the copy


def restore(
    chain: Chain,
    store: int,
    source: Path | None = None,
    *,
    complete: bool = False,
    empty: bool = False,
    ask: Callable[[Restored], bool] | None = None,
) -> Restored:
    """`ask` is shown what was found, before anything changes, and says whether it is complete."""
    config = chain.config
    target = config.database(config.network.store(store).id)
    if empty and (source or complete):
        raise BadInput("--empty is for a store with no copy and no backup, so it goes alone")
    if not is_this_machine(host := config.network.store(store).network_address[0]):
        raise Refused(
            f"{chain.title(store)} runs at {host}, which is not an address of this machine. "
            f"Restore it there, or move it here with `tiendas invite --id {store} --address` "
            "and `tiendas join`"
        )
    if is_running(config, store):
        raise _running(chain, store)
    with lock_database(config, store), ExitStack() as drafts:
        known, silent = _ask_around(chain, store)
        passed_over: list[str] = []
        found = (
            [_named(chain, store, source)] if source else _found(chain, store, known, passed_over)
        )
        if empty and found:
            raise Refused(f"{chain.title(store)} has a copy or a backup: leave out --empty")
        if empty:
            origin, draft = None, drafts.enter_context(_empty(chain, store))
        elif found:
            origin, draft = _first_sound(chain, store, found, drafts, passed_over)
        else:
            raise _nothing_found(chain, store, silent, passed_over)
        end, books = draft.end, draft.books
        further = {
            at: it.copy.rank for at, it in known.items() if it.copy and it.copy.rank > end.rank
        }
        doubt = "something further could not be read" if passed_over else None
        restored = Restored(
            store,
            file=str(origin) if isinstance(origin, Path) else None,
            entries=end.position,
            last_entry_at=datetime.fromtimestamp(int(end.at), UTC) if end.position else None,
            set_aside=None,
            holder=origin if isinstance(origin, int) else None,
            doubt=_traded_after(chain, store, books, end, known) or doubt,
            further_at=max(further, key=further.__getitem__, default=None),
            silent=silent,
            passed_over=passed_over,
            awaits_counts=books.awaits_counts,
        )
        if complete and restored.doubt:
            raise Refused(
                f"{chain.title(store)} cannot be restored as complete: {restored.doubt}. Leave "
                "out --complete, and count its shelves afterwards"
            )
        if complete and not source:
            _insist_on_latest(chain, restored, known)
        if ask and not (complete or empty or restored.doubt):
            complete = ask(restored)
        with closing(Database(draft.path, store)) as database, database.explained():
            database.set_fact("backup", COMPLETE if complete else True)
            database.save_snapshot(books)
        files = backups.database_files(config, store)
        aside = backups.set_aside(files, config.data / f"replaced-store{store}")
        backups.put_in_place(draft.path, target)
    return replace(restored, complete=complete, set_aside=aside and str(aside))


def _running(chain: Chain, store: int) -> Refused:
    return Refused(f"{chain.title(store)} is running: stop it, then restore it")


def _insist_on_latest(chain: Chain, it: Restored, known: dict[int, Known]) -> None:
    """`--complete` speaks of the copy that followed the store, not of whatever else turns up."""
    if not _found_live_copy(chain, it.store, known):
        raise _only_older(chain, it)
    # A copy moves on while its holder is away, so the holder may not know that it has.
    if elsewhere := [at for at in it.silent if not chain.config.database(at).exists()]:
        raise Refused(
            f"{chain.no_answer(elsewhere, 'a later copy may be there')}. Or leave out --complete, "
            "and say when asked whether the shop traded after the copy that was found"
        )


def _found_live_copy(chain: Chain, store: int, known: dict[int, Known]) -> bool:
    active = [each.id for each in chain.config.network.active]
    if any(it.copy and not it.released for it in known.values()) or active == [store]:
        return True
    return any(at in active and at not in known for at in copies_of(chain.config, store))


def _only_older(chain: Chain, it: Restored) -> Refused:
    ends = f"ends at {local_time(it.last_entry_at)}" if it.last_entry_at else "is empty"
    silent = f"{chain.no_answer(it.silent, 'the copy may be there')}. " if it.silent else ""
    return Refused(
        f"{silent}The latest copy of {chain.title(it.store)} was not found, and "
        f"{it.file or f'the older one at store {it.holder}'} {ends}. To go back to that, leave out "
        "--complete. If the shop did not trade after it, say so when asked, or name the backup"
    )


def _ask_around(chain: Chain, store: int) -> tuple[dict[int, Known], list[int]]:
    """What the other stores know of it, and those that are silent."""
    active = chain.config.network.active
    asks = {each.id: ReadKnown(store) for each in active if not udp.is_closed(each.side_address)}
    answers = {at: answer.outcome for at, answer in chain.doors.ask_each(asks).items()}
    if store in answers:  # from another folder, or on another machine
        raise _running(chain, store)
    known = {at: each for at, each in answers.items() if isinstance(each, Known)}
    return known, [each.id for each in active if each.id not in (store, *known)]


def _named(chain: Chain, store: int, source: Path) -> _Candidate:
    if source.is_dir():
        if not (found := backups.backups_of(chain.config, store, source)):
            raise BadInput(f"{source} has no backup of store {store}: name the file to restore")
        source = found[-1]
    if not source.is_file():
        raise BadInput(f"there is no file {source}")
    return _Candidate((0, 0, 0), source)


def _found(
    chain: Chain, store: int, known: dict[int, Known], passed_over: list[str]
) -> list[_Candidate]:
    """Furthest first. Of the backups, only the newest that opens can be the furthest."""
    ends: dict[Path | int, CopyEnd] = {at: each.copy for at, each in known.items() if each.copy}
    for holder, path in copies_of(chain.config, store).items():
        if holder not in known:
            with _reading(path, store, passed_over) as pages:
                if pages and pages.summary and pages.summary.end.position:
                    ends[path] = pages.summary.end
    found = [_Candidate(end.rank, source) for source, end in ends.items()]
    older = backups.backups_of(chain.config, store)
    while older:
        with _reading(path := older.pop(), store, [] if ends else passed_over) as pages:
            if pages:
                end = pages.end(pages.database.load().era)
                # Backups outlive a reset, so a longer one may be of the chain's earlier life.
                is_stale = any(
                    it.at > end.at and not pages.contains(Place.at(it)) for it in ends.values()
                )
                found.append(_Candidate((-1, 0, 0) if is_stale else end.rank, path))
                break
    found.sort(key=lambda each: each.rank, reverse=True)
    return found + [_Candidate((-1, 0, 0), path) for path in reversed(older)]


@contextmanager
def _reading(path: Path, store: int, troubles: list[str]) -> Iterator[Pages | None]:
    """A file that does not open gives None, and one that fails later ends the block."""
    with ExitStack() as stack:
        pages = None
        try:
            database = stack.enter_context(closing(Database(path, store, read_only=True)))
            with database.explained():
                pages = Pages(database)
                yield pages
        except StorageError as error:
            troubles.append(str(error))
            if pages is None:
                yield None


def _first_sound(
    chain: Chain, store: int, found: list[_Candidate], drafts: ExitStack, passed_over: list[str]
) -> tuple[Path | int, backups.Draft]:
    for _, source in found:
        try:
            with ExitStack() as fetching:
                path = source
                if not isinstance(path, Path):
                    path = fetching.enter_context(_fetched(chain, store, path))
                verifying = backups.verified_copy(path, store, chain.config.data)
                return source, drafts.enter_context(verifying)
        except (StorageError, NoAnswer) as error:
            whose = "" if isinstance(source, Path) else f"the copy at store {source}: "
            passed_over.append(f"{whose}{error}")
    raise StorageError("\n".join(passed_over))


@contextmanager
def _fetched(chain: Chain, store: int, holder: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(".part", ".tiendas-", chain.config.data) as folder:
        path = Path(folder, "copy.db")
        with closing(Database(path, store)) as database, database.explained():
            pages = Pages(database)
            pages.begin()
            while True:
                part = chain.doors.ask(holder, ReadCopy(store, tuple(pages.head()))).outcome
                if not (isinstance(part, CopyPart) and isinstance(part.page, CopyPage)):
                    raise StorageError("it cannot be read there: see that store's log")
                pages.add(part.page, Place.of(part.through))
                if pages.head().whole:
                    break
        yield path


@contextmanager
def _empty(chain: Chain, store: int) -> Iterator[backups.Draft]:
    with tempfile.TemporaryDirectory(".part", ".tiendas-", chain.config.data) as folder:
        yield backups.Draft(Path(folder, "empty.db"), Books(), CopyEnd(0, 0, 0, 0, 0.0))


def _nothing_found(
    chain: Chain, store: int, silent: list[int], passed_over: list[str]
) -> TiendasError:
    advice = "Name a backup, or add --empty to begin with no stock and count the shelves"
    if passed_over:
        return StorageError("\n".join([*passed_over, advice]))
    if silent:
        why = f"there may be a copy of store {store} that was not found"
        return NoAnswer(f"{chain.no_answer(silent, why)}. {advice}")
    return BadInput(f"no store has a copy of store {store}, and there is no backup here. {advice}")


def _traded_after(
    chain: Chain, store: int, books: Books, end: CopyEnd, known: dict[int, Known]
) -> str | None:
    """The evidence that the store answered writes which neither this nor any copy has."""
    copies = [each.copy for each in known.values() if each.copy]
    for witness, each in known.items():
        alone = each.alone
        if alone is None or alone.era < books.doubted_era or books.remembers(alone.mark):
            continue
        if not any(it.era >= alone.era and it.position >= alone.mark.position for it in copies):
            return f"{chain.title(witness)} has heard that it answered without its copy"
    if (present := chain.config.database(store)).exists():
        with _reading(present, store, []) as pages:
            if pages and pages.head().receipts > max(it.receipts for it in (end, *copies)):
                return f"{present} has writes that came later"
    return None
