"""Changes to users and groups, which hold for the whole chain."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tiendas.model.errors import BadInput
from tiendas.operator.admin import sharing
from tiendas.operator.chain import Chain
from tiendas.settings.config import Config
from tiendas.settings.credentials import hash_token, new_token
from tiendas.settings.grants import parse_grant
from tiendas.settings.users import Directory, clean_name
from tiendas.settings.users_file import UsersFile


class People:
    """Names are as people type them. A method that raises changes nothing."""

    def __init__(self, config: Config) -> None:
        """`config` must hold the admin key."""
        self._config = config
        self._file = UsersFile(config.folder)
        self.is_out_of_touch = False  # the last call reached no store

    def directory(self) -> Directory:
        with self._in_step():
            return self._file.read()

    def add_user(
        self,
        name: str,
        password_hash: str,
        grants: Sequence[str] = (),
        groups: Sequence[str] = (),
        slack_id: str | None = None,
    ) -> dict[str, object]:
        name = clean_name(name, "user")
        with self._editing() as directory:
            user = directory.add_user(name)
            user.password = password_hash
            self._regrant(user.grants, grants, ())
            _enrol(directory, name, groups, slack_id)
        return describe_user(directory, name)

    def edit_user(
        self,
        name: str,
        *,
        grant: Sequence[str] = (),
        revoke: Sequence[str] = (),
        join: Sequence[str] = (),
        leave: Sequence[str] = (),
        slack_id: str | None = None,
        password_hash: str | None = None,
    ) -> dict[str, object]:
        name = clean_name(name, "user")
        with self._editing() as directory:
            user = directory.user(name)
            self._regrant(user.grants, grant, revoke)
            _take_away(user.groups, leave, "groups")
            _enrol(directory, name, join, slack_id)
            user.password = user.password if password_hash is None else password_hash
        return describe_user(directory, name)

    def remove_user(self, name: str) -> None:
        with self._editing() as directory:
            directory.remove_user(clean_name(name, "user"))

    def add_token(self, name: str, label: str) -> str:
        name, label, token = clean_name(name, "user"), clean_name(label, "token"), new_token()
        with self._editing() as directory:
            tokens = directory.user(name).tokens
            if label in tokens:
                raise BadInput(
                    f"{name} has a token {label}: --revoke it, or choose another --label"
                )
            tokens[label] = hash_token(token)
        return token

    def revoke_token(self, name: str, label: str) -> None:
        name, label = clean_name(name, "user"), clean_name(label, "token")
        with self._editing() as directory:
            if not directory.user(name).tokens.pop(label, None):
                raise BadInput(f"{name} has no token {label}; `tiendas user list` shows the labels")

    def set_group(
        self, name: str, grant: Sequence[str] = (), revoke: Sequence[str] = ()
    ) -> set[str]:
        """Makes the group if it is new, and returns its grants."""
        with self._editing() as directory:
            held = directory.groups.setdefault(clean_name(name, "group"), set())
            self._regrant(held, grant, revoke)
        return held

    def remove_group(self, name: str) -> None:
        with self._editing() as directory:
            directory.remove_group(clean_name(name, "group"))

    @contextmanager
    def _editing(self) -> Iterator[Directory]:
        with self._in_step(), self._file.editing() as directory:
            yield directory

    @contextmanager
    def _in_step(self) -> Iterator[None]:
        """With no store running on the folder, this fetches news and hands changes out."""
        if sharing.running_here(self._config):
            yield
            return
        with Chain(self._config) as chain:
            stores = sharing.in_touch(chain)
            sharing.catch_up(chain, stores)
            yield
            took = sharing.hand_out(chain, self._file.cards().values(), stores)
            self.is_out_of_touch = not took

    def _regrant(self, held: set[str], given: Sequence[str], revoked: Sequence[str]) -> None:
        _take_away(held, revoked, "own grants")
        held.update(parse_grant(text, self._config.network.names) for text in given)


def describe_user(directory: Directory, name: str) -> dict[str, object]:
    user = directory.users[name]
    return {
        "user": name,
        "grants": sorted(directory.grants_of(name)),
        "groups": sorted(user.groups),
        "login": bool(user.password),
        "tokens": sorted(user.tokens),
        "slack": user.slack_id or None,
    }


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def _take_away(held: set[str], names: Sequence[str], what: str) -> None:
    """Taking away what is not held is an error, as the right may live on under another name."""
    for name in {each.strip().lower() for each in names}:
        if name not in held:
            raise BadInput(f"{name} is not among the {what}: {listed(held)}")
        held.remove(name)


def _enrol(directory: Directory, user: str, groups: Sequence[str], slack_id: str | None) -> None:
    for group in groups:
        directory.join(user, clean_name(group, "group"))
    if slack_id is not None:
        directory.set_slack_id(user, slack_id)
