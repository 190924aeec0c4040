"""The directory as cards. No I/O.

Each grant, token, password and membership is a card of its own, so that one which is taken away
stays so, whatever else is edited meanwhile. They hang from a random identity, so that a new user
of an old name inherits nothing.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from tiendas.model.cards import Card, CardKind, next_card
from tiendas.settings.users import Directory, User

FOUND = "-"  # the identity of whoever was in a file of format 1, the same on every machine
_HELD = "yes"


class Holding(NamedTuple):
    """A card's key and body, taken apart."""

    owner: str  # "user NAME" or "group NAME"
    identity: str
    what: str
    name: str
    value: str


def directory_of(cards: Mapping[str, Card]) -> Directory:
    """Of two users with one Slack id, the first by name has it."""
    identities, directory = _identities(cards), Directory()
    for sort, _, name in (owner.partition(" ") for owner in sorted(identities)):
        if sort == "user":
            directory.users[name] = User()
        else:
            directory.groups[name] = set()
    for owner, identity, what, name, value in _holdings(cards):
        if identities.get(owner) != identity:
            continue
        sort, _, whose = owner.partition(" ")
        if sort != "user":
            directory.groups[whose].add(name)
            continue
        user = directory.users[whose]
        if what == "password":
            user.password = value
        elif what == "grant":
            user.grants.add(name)
        elif what == "token":
            user.tokens[name] = value
        elif what == "group" and identities.get(f"group {name}") == value:
            user.groups.add(name)
        elif what == "slack" and not directory.owner_of_slack_id(value):
            user.slack_id = value
    return directory


def edited_user_cards(
    cards: Mapping[str, Card], after: Directory, identity: str, utc: float
) -> list[Card]:
    """What turns these cards into `after`. New users and groups get this identity."""
    known = _identities(cards)
    old, new = _bodies(directory_of(cards), known, identity), _bodies(after, known, identity)
    edited = {_owner(key) for key, _ in old.items() ^ new.items()}
    bodies = {key: b"" for key in cards if _owner(key) in edited}
    bodies |= {key: body.encode() for key, body in new.items()}
    made = [
        next_card(cards.get(key), CardKind.USER, key, body, utc) for key, body in bodies.items()
    ]
    return [card for card in made if card]


def found_user_cards(directory: Directory, utc: float) -> list[Card]:
    bodies, at = _bodies(directory, {}, FOUND), max(0, int(utc * 1000))
    return [Card(CardKind.USER, key, 0, 0, at, body.encode()) for key, body in bodies.items()]


def user_clashes(cards: Mapping[str, Card]) -> list[str]:
    identities, holdings = _identities(cards), _holdings(cards)
    twice = {it.owner for it in holdings if identities.get(it.owner, it.identity) != it.identity}
    in_force = [it for it in holdings if identities.get(it.owner) == it.identity]
    slack = [it for it in in_force if it.what == "slack"]
    uses = Counter(it.value for it in slack)
    return [
        f"The {owner} was made twice while the chain was cut, and only one of them holds. "
        "Check its grants: any change to it ends this warning."
        for owner in sorted(twice)
    ] + [
        f"The Slack id {slack_id} was given to "
        f"{' and '.join(it.owner for it in slack if it.value == slack_id)}, and the first has it. "
        "Take it from one with `tiendas user edit NAME --slack ''`."
        for slack_id, count in uses.items()
        if count > 1
    ]


def _owner(key: str) -> str:
    return " ".join(key.split(" ")[:2])


def _identities(cards: Mapping[str, Card]) -> dict[str, str]:
    owners = [card for key, card in cards.items() if card.body and key.count(" ") == 1]
    return {card.key: card.body.decode(errors="replace") for card in owners}


def _holdings(cards: Mapping[str, Card]) -> list[Holding]:
    parts = [(key.split(" "), card.body) for key, card in sorted(cards.items()) if card.body]
    return [
        Holding(
            " ".join(words[:2]),
            words[2],
            words[3],
            "".join(words[4:]),
            body.decode(errors="replace"),
        )
        for words, body in parts
        if len(words) > 3
    ]


def _bodies(directory: Directory, known: Mapping[str, str], new: str) -> dict[str, str]:
    bodies = {}

    def put(owner: str, held: dict[str, str]) -> None:
        bodies[owner] = identity = known.get(owner, new)
        bodies.update({f"{owner} {identity} {key}": value for key, value in held.items() if value})

    for name, grants in directory.groups.items():
        put(f"group {name}", {f"grant {grant}": _HELD for grant in sorted(grants)})
    for name, user in directory.users.items():
        held = {"password": user.password, "slack": user.slack_id}
        held |= {f"grant {grant}": _HELD for grant in sorted(user.grants)}
        held |= {f"token {label}": digest for label, digest in user.tokens.items()}
        held |= {f"group {it}": bodies.get(f"group {it}", "") for it in sorted(user.groups)}
        put(f"user {name}", held)
    return bodies
