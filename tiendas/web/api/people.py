"""The API for administrators: users and groups."""

from collections.abc import Callable
from typing import Annotated

from litestar import Router
from litestar.params import JSONBody
from msgspec import Meta, Struct

from tiendas.model.errors import BadInput
from tiendas.model.values import Name
from tiendas.operator.admin.people import People
from tiendas.serving.log import log
from tiendas.settings.credentials import hash_password, new_password
from tiendas.settings.grants import ADMIN, KINDS
from tiendas.settings.users import Directory, User, clean_name
from tiendas.web.api.bodies import Missing
from tiendas.web.api.routing import TheCaller, api_get, api_post, revision_of, stale_edit
from tiendas.web.console import Caller, Console, TheConsole

Words = Annotated[list[Name], Meta(max_length=5_000)]


class NamedBody(Struct, kw_only=True, forbid_unknown_fields=True):
    ref: Annotated[Name, Meta(description="Your key. Sent again soon, it gets the first answer.")]
    name: Name
    revision: Annotated[Name | None, Meta(description="The one that you saw; none if new.")] = None


class GroupBody(NamedBody):
    grants: Words = []


class UserBody(GroupBody):
    groups: Words = []
    password: Annotated[Name | None, Meta(description="With none, it stays as it is.")] = None
    random_password: bool = False


class GroupView(Struct):
    name: str
    revision: str
    grants: list[str]


class UserView(GroupView):
    groups: list[str]
    can_log_in: bool


class GrantView(Struct):
    name: str
    allows: str
    by_store: bool


class DirectoryView(Struct):
    users: list[UserView]
    groups: list[GroupView]
    grants: list[GrantView]


class ChangeView(Struct):
    password: Annotated[str | None, Meta(description="A random one, which is shown only now.")]
    missing: Missing


@api_get("/users", sync_to_thread=True)
def list_users(caller: TheCaller, console: TheConsole) -> DirectoryView:
    caller.require([ADMIN])
    directory = console.access.read()
    return DirectoryView(
        users=[
            UserView(name, revision_of(it), sorted(it.grants), sorted(it.groups), bool(it.password))
            for name, it in sorted(directory.users.items())
        ],
        groups=[
            GroupView(name, revision_of(it), sorted(it))
            for name, it in sorted(directory.groups.items())
        ],
        grants=[GrantView(name, *kind) for name, kind in KINDS.items()],
    )


@api_post("/users", sync_to_thread=True)
def save_user(data: JSONBody[UserBody], caller: TheCaller, console: TheConsole) -> ChangeView:
    """Adds a user, or gives one these grants and groups."""

    def save(people: People, directory: Directory, name: str) -> str | None:
        _check_revision(data, old := directory.users.get(name))
        made = new_password() if data.random_password else None
        hashed = hash_password(password) if (password := made or data.password) else None
        if old is None:
            people.add_user(name, hashed or "", data.grants, data.groups)
            return made
        _keep_own_right(
            caller, directory, users={name: User(grants={*data.grants}, groups={*data.groups})}
        )
        revoke, leave = [*old.grants - {*data.grants}], [*old.groups - {*data.groups}]
        people.edit_user(
            name,
            grant=data.grants,
            revoke=revoke,
            join=data.groups,
            leave=leave,
            password_hash=hashed,
        )
        return made

    return _change(caller, console, data, "saved the user", save)


@api_post("/users/remove", sync_to_thread=True)
def remove_user(data: JSONBody[NamedBody], caller: TheCaller, console: TheConsole) -> ChangeView:
    def remove(people: People, directory: Directory, name: str) -> None:
        _check_revision(data, directory.users.get(name))
        _keep_own_right(caller, directory, users={name: User()})
        people.remove_user(name)

    return _change(caller, console, data, "removed the user", remove)


@api_post("/groups", sync_to_thread=True)
def save_group(data: JSONBody[GroupBody], caller: TheCaller, console: TheConsole) -> ChangeView:
    """Adds a group, or gives one these grants."""

    def save(people: People, directory: Directory, name: str) -> None:
        _check_revision(data, old := directory.groups.get(name))
        _keep_own_right(caller, directory, groups={name: {*data.grants}})
        people.set_group(name, data.grants, [*(old or set()) - {*data.grants}])

    return _change(caller, console, data, "saved the group", save)


@api_post("/groups/remove", sync_to_thread=True)
def remove_group(data: JSONBody[NamedBody], caller: TheCaller, console: TheConsole) -> ChangeView:
    def remove(people: People, directory: Directory, name: str) -> None:
        _check_revision(data, directory.groups.get(name))
        _keep_own_right(caller, directory, groups={name: set()})
        people.remove_group(name)

    return _change(caller, console, data, "removed the group", remove)


def _change(
    caller: Caller,
    console: Console,
    data: NamedBody,
    done: str,
    change: Callable[[People, Directory, str], str | None],
) -> ChangeView:
    def write() -> ChangeView:
        people, name = People(console.config), clean_name(data.name, "user or group")
        password = change(people, people.directory(), name)
        log("users_changed", f"{caller.user} {done} {name}", user=caller.user)
        unheard = "No store answered, so it holds only at this console until one does."
        return ChangeView(password, unheard if people.is_out_of_touch else "")

    caller.require([ADMIN])
    return console.repeats.once(caller.user, data.ref, (done, data), write)


def _check_revision(data: NamedBody, record: User | set[str] | None) -> None:
    if data.revision != (None if record is None else revision_of(record)):
        raise stale_edit(data.name, data.revision)


def _keep_own_right(
    caller: Caller,
    old: Directory,
    users: dict[str, User] | None = None,
    groups: dict[str, set[str]] | None = None,
) -> None:
    """So the chain is never left with no administrator by a slip."""
    new = Directory(users=old.users | (users or {}), groups=old.groups | (groups or {}))
    if not new.may(caller.user, ADMIN):
        raise BadInput("you would no longer be an administrator: ask another one to do that")


router = Router(
    "/",
    tags=["people"],
    route_handlers=[list_users, save_user, remove_user, save_group, remove_group],
)
