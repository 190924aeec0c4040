"""Checks the short texts that people type: a note, a link, a tracking number or a search."""

import re

from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id
from tiendas.model.limits import MAX_TEXT_CHARS

_WEB_PAGE = re.compile(r"(?ai:https?)://[^\s/?#]\S*")


def clean_text(text: object, what: str) -> str:
    """On one line. It may be blank."""
    if not isinstance(text, str):
        raise BadInput(f"the {what} must be text, not {type(text).__name__}")
    line = " ".join(text.split())
    return line and clean_id(line, what, MAX_TEXT_CHARS)


def is_web_page(link: str) -> bool:
    return _WEB_PAGE.fullmatch(link) is not None


def clean_link(text: object) -> str:
    """Staff will click it, so it is a web page and nothing else. It may be blank."""
    link = clean_text(text, "link")
    if link and not is_web_page(link):
        raise BadInput("the link must start with https:// or http://, and have no spaces")
    if link and "@" in re.split("[/?#]", link)[2]:
        raise BadInput("the link has a user name or password, which every clerk would see")
    return link
