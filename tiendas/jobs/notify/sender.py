"""A process that sends some events to one watcher's destination, and prints a line for each."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path

import msgspec

from tiendas.jobs.model.records import JobEvent
from tiendas.jobs.model.worker_messages import SendEvents
from tiendas.jobs.notify.templates import in_words
from tiendas.jobs.notify.watchers_file import Watcher
from tiendas.model.errors import TiendasError
from tiendas.model.ids import printable
from tiendas.settings.keys import secret_in

EVENT_S = 60  # the longest that one may take
# By the attribute that holds each of Slack's addresses in apprise. It has no public way to name
# a relay, so pyproject.toml caps its version.
SLACK_PATHS = {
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


def _post(
    watcher: Watcher, name: str, home: int, key_file: Path, event: JobEvent, title: str, text: str
) -> None:
    import asyncio

    from tiendas.system.webhooks import NotDelivered, WebhookPoster, signed_headers, signing_key

    key = signing_key(watcher.secret or secret_in(key_file), str(key_file))
    message_id = f"{home}-{event.position}"
    body = msgspec.json.encode(
        {"id": message_id, "watcher": name, "title": title, "text": text, "event": event}
    )
    signature = signed_headers(key, message_id, int(time.time()), body)

    async def post() -> NotDelivered | None:
        async with WebhookPoster() as poster:
            return await poster.post(watcher.to, body, watcher.headers, signature)

    if failure := asyncio.run(post()):
        print(failure.retry_after_s, end="", flush=True)  # no whole line, as nothing was sent
        raise TiendasError(f"the webhook failed: {failure}")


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


def main(home: int, log: str, key_file: Path) -> None:
    watcher, order = msgspec.msgpack.decode(
        sys.stdin.buffer.read(), type=tuple[Watcher, SendEvents]
    )
    try:
        watcher.require_libraries()
        own: dict[str, Send] = {
            "log": partial(_log, log, order.watcher),
            "webhook": partial(_post, watcher, order.watcher, home, key_file),
        }
        send = own.get(watcher.destination) or _through_apprise(watcher)
        for event in order.events:
            signal.alarm(EVENT_S)
            send(event, *in_words(event, watcher, home))
            print(flush=True)
    except (TiendasError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
