"""The `user` and `group` commands."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tiendas.model.errors import BadInput
from tiendas.settings.config import Config
from tiendas.settings.grants import KINDS, parse_grant
from tiendas.system.commands import DEFAULT_CONFIG, AsJson, ConfigDir, new_app
from tiendas.system.output import Output

if TYPE_CHECKING:
    from tiendas.settings.users import Directory
    from tiendas.settings.users_file import UsersFile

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
    file, name = _file(config), _name(name, "user")
    shown, hashed = (None, "") if no_password else _choose_password(ask)
    with file.editing() as directory:
        user = directory.add_user(name)
        user.password = hashed
        _regrant(user.grants, grant, None, config)
        _enrol(directory, name, group, slack)
    _report(directory, name, "is added", shown, Output(as_json))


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
    name = _name(name, "user")
    with _file(config).editing() as directory:
        user = directory.user(name)
        _regrant(user.grants, grant, revoke, config)
        _take_away(user.groups, leave, "groups")
        _enrol(directory, name, group, slack)
    _report(directory, name, "is changed", None, Output(as_json))


@users.command()
def password(
    name: Name,
    ask: OwnPassword = False,
    config: ConfigDir = DEFAULT_CONFIG,
    as_json: AsJson = False,
) -> None:
    """Give a user a new password, which logs them out everywhere."""
    file, name = _file(config), _name(name, "user")
    file.read().user(name)
    shown, hashed = _choose_password(ask)
    with file.editing() as directory:
        directory.user(name).password = hashed
    _report(directory, name, "has a new password", shown, Output(as_json))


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
    from tiendas.settings.credentials import hash_token, new_token

    name, label, made = _name(name, "user"), _name(label, "token"), new_token()
    with _file(config).editing() as directory:
        tokens = directory.user(name).tokens
        if not revoke and label in tokens:
            raise BadInput(f"{name} has a token {label}: --revoke it, or choose another --label")
        if not revoke:
            tokens[label] = hash_token(made)
        elif not tokens.pop(label, None):
            raise BadInput(f"{name} has no token {label}; `tiendas user list` shows the labels")
    line = {"user": name, "label": label, "token": None if revoke else made}
    Output(as_json).result(line, f"The token {label} of {name} is revoked." if revoke else made)


@users.command("remove")
def remove_user(name: Name, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Remove a user, with their sessions and tokens."""
    name = _name(name, "user")
    with _file(config).editing() as directory:
        directory.remove_user(name)
    Output(as_json).result({"user": name, "removed": True}, f"User {name} is removed.")


@users.command("list")
def list_users(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """List the users. Grants include those of their groups."""
    directory = _file(config).read()
    lines = [_describe(directory, name) for name in sorted(directory.users)]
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
    name = _name(name, "group")
    with _file(config).editing() as directory:
        held = directory.groups.setdefault(name, set())
        _regrant(held, grant, revoke, config)
    sentence = f"Group {name} is set. Grants: {_listed(held)}."
    Output(as_json).result({"group": name, "grants": sorted(held)}, sentence)


@groups.command("remove")
def remove_group(name: Name, config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """Remove a group. Its members lose its grants."""
    name = _name(name, "group")
    with _file(config).editing() as directory:
        directory.remove_group(name)
    Output(as_json).result({"group": name, "removed": True}, f"Group {name} is removed.")


@groups.command("list")
def list_groups(config: ConfigDir = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """List the groups."""
    directory = _file(config).read()
    rows = [
        (name, sorted(held), sorted(n for n, u in directory.users.items() if name in u.groups))
        for name, held in sorted(directory.groups.items())
    ]
    Output(as_json).table(("group", "grants", "members"), rows, "There are no groups yet.")


def _file(folder: Path) -> "UsersFile":
    from tiendas.settings.users_file import UsersFile

    return UsersFile(Config(folder).folder)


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


def _regrant(
    held: set[str], given: list[str] | None, revoked: list[str] | None, folder: Path
) -> None:
    stores = Config(folder).network.names
    _take_away(held, revoked, "own grants")
    held.update(parse_grant(text, stores) for text in given or ())


def _take_away(held: set[str], names: list[str] | None, what: str) -> None:
    """Taking away what is not held is an error, as the right may live on under another name."""
    for name in {each.strip().lower() for each in names or ()}:
        if name not in held:
            raise BadInput(f"{name} is not among the {what}: {_listed(held)}")
        held.remove(name)


def _enrol(directory: "Directory", user: str, joined: list[str] | None, slack: str | None) -> None:
    for group in joined or ():
        directory.join(user, _name(group, "group"))
    if slack is not None:
        directory.set_slack_id(user, slack)


def _describe(directory: "Directory", name: str) -> dict[str, object]:
    user = directory.users[name]
    return {
        "user": name,
        "grants": sorted(directory.grants_of(name)),
        "groups": sorted(user.groups),
        "login": bool(user.password),
        "tokens": sorted(user.tokens),
        "slack": user.slack_id or None,
    }


def _report(directory: "Directory", name: str, what: str, shown: str | None, out: Output) -> None:
    sentence = f"User {name} {what}. Grants: {_listed(directory.grants_of(name))}."
    out.result(_describe(directory, name) | ({"password": shown} if shown else {}), sentence)
    if shown and not out.as_json:
        out.say(f"Password (shown only now): {shown}")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"
