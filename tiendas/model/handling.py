"""Checks the texts that go with an order: its note, its link and its tracking number."""

from urllib.parse import urlsplit

from tiendas.model.errors import BadInput
from tiendas.model.ids import clean_id
from tiendas.model.limits import MAX_TEXT_CHARS


def clean_text(text: object, what: str) -> str:
    """On one line. It may be blank."""
    if not isinstance(text, str):
        raise BadInput(f"the {what} must be text, not {type(text).__name__}")
    line = " ".join(text.split())
    return line and clean_id(line, what, MAX_TEXT_CHARS)


def clean_link(text: object) -> str:
    """Staff will click it, so it is a web page and nothing else. It may be blank."""
    link = clean_text(text, "link")
    try:
        url = urlsplit(link)
        is_page = url.scheme in ("http", "https") and url.hostname and " " not in link
    except ValueError:
        is_page = False
    if link and not is_page:
        raise BadInput("the link must be an address that starts with https:// or http://")
    if "@" in url.netloc:
        raise BadInput("the link has a user name or password, which every clerk would see")
    return link
