"""A process that sends some events to one watcher's destination, and prints a line for each."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from logging.handlers import BufferingHandler
from urllib.parse import urlsplit

import msgspec

from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.model.worker_messages import SendEvents
from tiendas.jobs.notify.templates import in_words
from tiendas.jobs.notify.watchers_file import Watcher
from tiendas.model.errors import TiendasError
from tiendas.model.ids import printable

EVENT_S = 60  # the longest that one may take
SILENCE_S = 15.0
SLACK_PATHS = {  # by the attribute that holds each of Slack's addresses in apprise
    "webhook_url": "services",
    "webhook_gov_url": "services",
    "workflow_url": "workflows",
    "workflow_trigger_url": "triggers",
    "api_url": "api/{}",
}

Send = Callable[[JobEvent, str, str], None]  # with its title and its text


def _log(path: str, name: str, event: JobEvent, _: str, text: str) -> None:
    at = datetime.fromtimestamp(event.at).astimezone().isoformat(" ", "seconds")
    with open(path, "a", encoding="utf-8") as file:
        print(at, f"{name}:", printable(text), file=file, flush=True)
        os.fsync(file.fileno())


def _post(watcher: Watcher, name: str, home: int, event: JobEvent, title: str, text: str) -> None:
    url = urlsplit(watcher.to)
    body = {"id": f"{home}-{event.position}", "watcher": name, "title": title, "text": text}
    headers = {"Content-Type": "application/json"} | watcher.headers
    path = (url.path or "/") + f"?{url.query}" * bool(url.query)
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    try:
        with closing(connect(url.hostname or "", url.port, timeout=SILENCE_S)) as server:
            server.request("POST", path, msgspec.json.encode(body | {"event": event}), headers)
            status = server.getresponse().status
    except (HTTPException, ValueError) as error:  # their words may hold the secret in the address
        raise TiendasError(
            f"the webhook's address or answer is bad ({type(error).__name__})"
        ) from None
    if not 200 <= status < 300:
        raise TiendasError(f"the webhook answered {status}")


def _through_apprise(watcher: Watcher) -> Send:
    import apprise

    complaints = BufferingHandler(1_000)
    logging.basicConfig(handlers=[complaints], level=logging.WARNING)
    asset = apprise.AppriseAsset(app_id="tiendas", app_desc="tiendas", image_url_mask="")
    service = apprise.Apprise.instantiate(watcher.to, asset)
    if service is None:
        raise TiendasError(f"`to` is not a whole address for {watcher.destination}")
    if server := watcher.server.rstrip("/"):
        vars(service).update({name: f"{server}/{path}" for name, path in SLACK_PATHS.items()})
    post = apprise.Apprise(service, asset)
    body_format = apprise.NotifyFormat.HTML if watcher.html else apprise.NotifyFormat.TEXT

    def send(_: JobEvent, title: str, text: str) -> None:
        if not post.notify(text, title, body_format=body_format):
            why = [each.getMessage() for each in complaints.buffer]
            raise TiendasError(why[-1] if why else f"{watcher.destination} did not take it")

    return send


def main(home: int, log: str) -> None:
    watcher, order = msgspec.msgpack.decode(
        sys.stdin.buffer.read(), type=tuple[Watcher, SendEvents]
    )
    try:
        watcher.require_libraries()
        own: dict[str, Send] = {
            "log": partial(_log, log, order.watcher),
            "webhook": partial(_post, watcher, order.watcher, home),
        }
        send = own.get(watcher.destination) or _through_apprise(watcher)
        for event in order.events:
            signal.alarm(EVENT_S)
            send(event, *in_words(event, watcher, home))
            print(flush=True)
    except (TiendasError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
