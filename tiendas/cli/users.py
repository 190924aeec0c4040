"""The `user` and `group` commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiendas.model.errors import BadInput
from tiendas.settings.config import Config
from tiendas.settings.grants import KINDS
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, new_app
from tiendas.system.output import Output

if TYPE_CHECKING:
    from tiendas.operator.admin.people import People

users = new_app("Who may use the web console, its API and Slack.")
groups = new_app("Sets of grants that users share.")

_GRANTS = "; ".join(f"{n}{'[:ID]' * kind.by_store}: {kind.allows}" for n, kind in KINDS.items())
Name = Annotated[str, typer.Argument(metavar="NAME")]
Grants = Annotated[list[str] | None, typer.Option("--grant", metavar="GRANT", help=f"{_GRANTS}.")]
Revoked = Annotated[list[str] | None, typer.Option("--revoke", metavar="GRANT", help="Take away.")]
Joined = Annotated[list[str] | None, typer.Option("--group", metavar="GROUP", help="Join it.")]
Slack = Annotated[
    str | None, typer.Option("--slack", metavar="ID", help="Slack member id; '' removes it.")
]
OwnPassword = Annotated[
    bool,
    typer.Option("--ask", help="Read the password from the terminal or standard input."),
]


@users.command()
def add(
    name: Name,
    grant: Grants = None,
    group: Joined = None,
    slack: Slack = None,
    ask: OwnPassword = False,
    no_password: Annotated[
        bool, typer.Option("--no-password", help="For a till, which uses a token.")
    ] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Add a user. The password is random and shown once, unless you give --ask."""
    if ask and no_password:
        raise BadInput("use either --ask or --no-password")
    shown, hashed = (None, "") if no_password else _choose_password(ask)
    with _people(config, as_json) as people:
        user = people.add_user(name, hashed, grant or (), group or (), slack)
        _report(user, "is added", shown, Output(as_json))


@users.command()
def edit(
    name: Name,
    grant: Grants = None,
    revoke: Revoked = None,
    group: Joined = None,
    leave: Annotated[list[str] | None, typer.Option(metavar="GROUP", help="Leave it.")] = None,
    slack: Slack = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Change a user's grants, groups or Slack id."""
    with _people(config, as_json) as people:
        user = people.edit_user(
            name,
            grant=grant or (),
            revoke=revoke or (),
            join=group or (),
            leave=leave or (),
            slack_id=slack,
        )
        _report(user, "is changed", None, Output(as_json))


@users.command()
def password(
    name: Name,
    ask: OwnPassword = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Give a user a new password, which logs them out everywhere."""
    with _people(config, as_json) as people:
        people.directory().user(_name(name, "user"))
        shown, hashed = _choose_password(ask)
        user = people.edit_user(name, password_hash=hashed)
        _report(user, "has a new password", shown, Output(as_json))


@users.command()
def token(
    name: Name,
    label: Annotated[
        str, typer.Option(metavar="NAME", help="Tells a user's tokens apart.")
    ] = "default",
    revoke: Annotated[bool, typer.Option("--revoke", help="End the token instead.")] = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make a bearer token for a till or for Prometheus. It is shown once."""
    name, label = _name(name, "user"), _name(label, "token")
    with _people(config, as_json) as people:
        made = None if revoke else people.add_token(name, label)
        if revoke:
            people.revoke_token(name, label)
    line = {"user": name, "label": label, "token": made}
    Output(as_json).result(line, made or f"The token {label} of {name} is revoked.")


@users.command("remove")
def remove_user(name: Name, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Remove a user, with their sessions and tokens."""
    name = _name(name, "user")
    with _people(config, as_json) as people:
        people.remove_user(name)
    Output(as_json).result({"user": name, "removed": True}, f"User {name} is removed.")


@users.command("list")
def list_users(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """List the users. Grants include those of their groups."""
    from tiendas.operator.admin.people import describe_user

    with _people(config, as_json) as people:
        directory = people.directory()
    lines = [describe_user(directory, name) for name in sorted(directory.users)]
    rows = [list(line.values()) for line in lines]
    Output(as_json).table(list(lines[0]) if lines else [], rows, "There are no users yet.")


@groups.command("set")
def set_group(
    name: Name,
    grant: Grants = None,
    revoke: Revoked = None,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Make a group, or change its grants."""
    from tiendas.operator.admin.people import listed

    name = _name(name, "group")
    with _people(config, as_json) as people:
        held = people.set_group(name, grant or (), revoke or ())
    sentence = f"Group {name} is set. Grants: {listed(held)}."
    Output(as_json).result({"group": name, "grants": sorted(held)}, sentence)


@groups.command("remove")
def remove_group(name: Name, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Remove a group. Its members lose its grants."""
    name = _name(name, "group")
    with _people(config, as_json) as people:
        people.remove_group(name)
    Output(as_json).result({"group": name, "removed": True}, f"Group {name} is removed.")


@groups.command("list")
def list_groups(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """List the groups."""
    with _people(config, as_json) as people:
        directory = people.directory()
    rows = [
        (name, sorted(held), sorted(n for n, u in directory.users.items() if name in u.groups))
        for name, held in sorted(directory.groups.items())
    ]
    Output(as_json).table(("group", "grants", "members"), rows, "There are no groups yet.")


@contextmanager
def _people(folder: Path, as_json: bool) -> Iterator["People"]:
    from tiendas.operator.admin.people import People

    config = Config(folder, "admin")
    yield (people := People(config))
    if people.is_out_of_touch and not config.network.on_loopback:
        Output(as_json).note("No store answered, so only this machine's users were used.")


def _name(name: str, what: str) -> str:
    from tiendas.settings.users import clean_name

    return clean_name(name, what)


def _choose_password(ask: bool) -> tuple[str | None, str]:
    """The password if it has to be shown, and its hash."""
    from tiendas.settings.credentials import MAX_PASSWORD_CHARS, hash_password, new_password

    if not ask:
        made = new_password()
        return made, hash_password(made)
    if sys.stdin.isatty():
        typed = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        line = sys.stdin.buffer.readline(8 * MAX_PASSWORD_CHARS)
        typed = line.decode(errors="replace").rstrip("\r\n")
    return None, hash_password(typed)


def _report(user: dict[str, Any], what: str, shown: str | None, out: Output) -> None:
    from tiendas.operator.admin.people import listed

    sentence = f"User {user['user']} {what}. Grants: {listed(user['grants'])}."
    out.result(user | ({"password": shown} if shown else {}), sentence)
    if shown and not out.as_json:
        out.say(f"Password (shown only now): {shown}")
