"""A store's `watchers.toml`: the only place that a destination can come from."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from tiendas.jobs.define.settings import located, shaped
from tiendas.jobs.model.limits import MAX_WATCHERS
from tiendas.jobs.model.records import Filter
from tiendas.jobs.model.specs import Shape, Values, Word
from tiendas.model.errors import BadInput, TiendasError
from tiendas.model.values import StoreId
from tiendas.settings.toml import read_toml
from tiendas.system.extras import require_extra


class Watcher(Filter):
    to: str = "log"
    store: StoreId | None = None  # the only one that runs it
    title: str = ""
    template: str = ""
    html: bool = False
    headers: dict[str, str] = {}  # of a webhook
    secret: str = ""  # that signs a webhook, in the place of watchers.key
    server: str = ""  # in the place of Slack's own

    @property
    def destination(self) -> str:
        """Its kind, which gives no secret away."""
        scheme, _, rest = self.to.partition("://")
        if scheme in ("http", "https"):
            return "slack" if rest.startswith("hooks.slack.com/") else "webhook"
        return "mail" if scheme in ("mailto", "mailtos") else scheme

    def require_libraries(self) -> None:
        if self.title or self.template:
            require_extra("notify", "a watcher's template")
        if self.destination not in ("log", "webhook"):
            require_extra("notify", f"sending to {self.destination}")


class _WatchersFile(Shape):
    low_below: Annotated[int, Meta(ge=1)] = 5
    watchers: Annotated[Values, Meta(max_length=MAX_WATCHERS)] = {}


class Watchlist(Shape):
    watchers: dict[str, Watcher] = {}
    low_below: int = 0  # 0 if nobody asks for `stock_low`
    problems: list[str] = []
    is_broken: bool = False


def read_watchlist(path: Path, store: int) -> Watchlist:
    found = Watchlist()
    try:
        settings = read_toml(path) if path.exists() else {}
        with located(path):
            file = shaped(settings, _WatchersFile)
            for name, each in file.watchers.items():
                watcher = _watcher(each, f"watchers.{name}")
                if watcher.store in (None, store):
                    found.watchers[shaped(name, Word, f"watchers.{name}")] = watcher
    except BadInput as error:
        return Watchlist(
            problems=[f"{error}. Nothing is sent until it is corrected"], is_broken=True
        )
    for name, watcher in found.watchers.items():
        if "stock_low" in watcher.events:
            found.low_below = file.low_below
        try:
            watcher.require_libraries()
        except TiendasError as error:
            found.problems.append(f"watcher {name}: {error}")
    return found


def _watcher(settings: object, where: str) -> Watcher:
    watcher = shaped(settings, Watcher, where)
    if not re.fullmatch(r"log|[a-z][a-z0-9]*://[^\s/].*", watcher.to):
        raise BadInput(f'{where}.to: it must be "log", or begin as https://, mailto:// or slack://')
    if watcher.headers and watcher.destination != "webhook":
        raise BadInput(f"{where}.headers: only a webhook has them")
    if watcher.secret:
        from tiendas.system.webhooks import signing_key  # only a webhook pays for httpx

        if watcher.destination != "webhook":
            raise BadInput(f"{where}.secret: only a webhook has one")
        signing_key(watcher.secret, f"{where}.secret: it")
    if watcher.server and watcher.destination != "slack":
        raise BadInput(f"{where}.server: only Slack has one")
    if watcher.html and watcher.destination != "mail":
        raise BadInput(f"{where}.html: only mail can be HTML")
    return watcher
