"""The users and groups, and what each may do. No I/O."""

import re
import unicodedata

from msgspec import Struct

from tiendas.model.errors import BadInput
from tiendas.settings.credentials import hash_token
from tiendas.settings.grants import ADMIN, Rights

MAX_NAME_CHARS = 64
_NAME = re.compile(rf"\w[\w.@-]{{0,{MAX_NAME_CHARS - 1}}}")
_SLACK_ID = re.compile(r"[UW][A-Z0-9]{2,30}")


def folded(name: str) -> str:
    """Letter case does not tell two names apart."""
    return unicodedata.normalize("NFC", name.strip().lower())


def clean_name(name: str, what: str) -> str:
    if not _NAME.fullmatch(folded(name)):
        raise BadInput(
            f"{name[:MAX_NAME_CHARS]!r} cannot name a {what}: use up to {MAX_NAME_CHARS} letters, "
            "digits and . _ @ -"
        )
    return folded(name)


class User(Struct, forbid_unknown_fields=True, omit_defaults=True):
    password: str = ""  # a hash; with none, the user cannot log in
    grants: set[str] = set()
    groups: set[str] = set()
    tokens: dict[str, str] = {}  # hashes, by label
    slack_id: str = ""


class Directory(Struct, forbid_unknown_fields=True):
    users: dict[str, User] = {}
    groups: dict[str, set[str]] = {}  # each one's grants

    @property
    def has_administrator(self) -> bool:
        """One who can log in."""
        return any(user.password and self.may(name, ADMIN) for name, user in self.users.items())

    def may(self, user: str, grant: str, store: int | None = None) -> bool:
        return self.rights_of(user).has([grant], store)

    def rights_of(self, user: str) -> Rights:
        groups = {f"@{group}" for group in self.users.get(user, User()).groups}
        return Rights(user, self.grants_of(user) | groups)

    def grants_of(self, user: str) -> set[str]:
        """The user's own and those of their groups. A stranger has none."""
        found = self.users.get(user, User())
        return found.grants.union(*[self.groups.get(group, ()) for group in found.groups])

    def owner_of_token(self, token: str) -> str | None:
        digest = hash_token(token)
        return next((n for n, user in self.users.items() if digest in user.tokens.values()), None)

    def owner_of_slack_id(self, slack_id: str) -> str | None:
        owners = (name for name, user in self.users.items() if user.slack_id == slack_id)
        return next(owners, None) if slack_id else None

    def user(self, name: str) -> User:
        if name not in self.users:
            raise BadInput(f"there is no user {name}; `tiendas user list` shows who there is")
        return self.users[name]

    def group(self, name: str) -> set[str]:
        if name not in self.groups:
            raise BadInput(f"there is no group {name}; make it with `tiendas group set {name}`")
        return self.groups[name]

    def add_user(self, name: str) -> User:
        if name in self.users:
            raise BadInput(f"there is a user {name} already; change it with `tiendas user edit`")
        return self.users.setdefault(name, User())

    def remove_user(self, name: str) -> None:
        self.user(name)
        del self.users[name]

    def join(self, user: str, group: str) -> None:
        self.group(group)
        self.user(user).groups.add(group)

    def remove_group(self, name: str) -> None:
        self.group(name)
        del self.groups[name]
        for user in self.users.values():
            user.groups.discard(name)

    def set_slack_id(self, user: str, slack_id: str) -> None:
        if slack_id and not _SLACK_ID.fullmatch(slack_id):
            raise BadInput(f"{slack_id!r} is not a Slack member id, such as U012AB3CD")
        if (owner := self.owner_of_slack_id(slack_id)) not in (None, user):
            raise BadInput(f"the Slack id {slack_id} belongs to {owner}")
        self.user(user).slack_id = slack_id
