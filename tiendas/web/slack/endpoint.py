"""The Slack slash command: signed requests in, and replies out. It is off without `slack.key`."""

import asyncio
import hmac
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape, unescape

import msgspec
from litestar import post
from litestar.concurrency import sync_to_thread
from litestar.exceptions import HTTPException
from msgspec import Meta

from tiendas.jobs.define.settings import located, shaped
from tiendas.jobs.model.specs import OPEN, Shape
from tiendas.model.errors import BadInput, Forbidden, NoAnswer, Refused, StorageError
from tiendas.model.ids import printable
from tiendas.serving.log import log
from tiendas.settings.toml import read_toml
from tiendas.system.webhooks import WebhookPoster
from tiendas.web.console import AnyRequest, Console
from tiendas.web.jobs.user_jobs import UserJobs, jobs_of
from tiendas.web.slack.commands import SlackReply, obey, run_in_words

T = TypeVar("T")

WINDOW_S = 300
ANSWER_S = 2.0  # Slack waits for 3
FOLLOW_S = 29 * 60  # a response_url lasts for 30 minutes
LOOK_S = 1.0
MAX_TASKS = 200
MAX_COMMAND_CHARS = 4_000
MAX_REPLY_CHARS = 8_000


class SlackSettings(Shape):
    signing_secret: Annotated[str, Meta(min_length=16)]
    team: Annotated[str, Meta(min_length=1)]
    reply_to: list[Annotated[str, Meta(pattern=r"\Ahttps?://[\w.:-]+\Z")]] = []


def is_signed(secret: str, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    sent_at = headers.get("X-Slack-Request-Timestamp", "")
    if not (sent_at.isascii() and sent_at.isdigit() and len(sent_at) < 12):
        return False
    digest = hmac.digest(secret.encode(), f"v0:{sent_at}:".encode() + body, "sha256")
    shown = headers.get("X-Slack-Signature", "").encode(errors="replace")
    is_fresh = abs(now - int(sent_at)) <= WINDOW_S
    return hmac.compare_digest(shown, f"v0={digest.hex()}".encode()) and is_fresh


class SlackEndpoint:
    """It is touched on the event loop only."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._path = console.access.path.with_name("slack.key")
        self._seen: dict[str, float] = {}  # signatures, and when each can be forgotten
        self._tasks: set[asyncio.Task[Any]] = set()

    async def take(self, request: AnyRequest) -> dict[str, object]:
        settings, body, now = self._settings(), await request.body(), time.time()
        form = dict(parse_qsl(body.decode(errors="replace")))
        if form.get("ssl_check"):  # Slack checks the certificate with this, and does not sign it
            return {}
        if not is_signed(settings.signing_secret, request.headers, body, now):
            raise HTTPException("the signature is wrong, or older than 5 minutes", status_code=401)
        if form.get("team_id") != settings.team:
            raise HTTPException("this console serves another Slack workspace", status_code=403)
        member = form.get("user_id", "")
        if not (user := self._console.access.read().owner_of_slack_id(member)):
            ask = f"Ask an administrator for: tiendas user edit NAME --slack {member[:40]}"
            return _message([f"You are not a user of this chain. {ask}"])
        if len(self._tasks) >= MAX_TASKS:
            return _message(["The console is busy, and did nothing. Try again soon."])
        signature = request.headers["X-Slack-Signature"]
        if not self._is_new(signature, now):
            return _message(["This request was received before."])
        sent_at = int(request.headers["X-Slack-Request-Timestamp"])
        work = self._begin(self._obey(user, unescape(form.get("text", "")), signature, sent_at))
        await asyncio.wait([work], timeout=ANSWER_S)
        url = form.get("response_url", "")
        if will_tell := url.startswith(tuple(f"{origin}/" for origin in settings.reply_to)):
            self._begin(self._follow(user, work, url, is_answered=work.done()))
        if work.done():
            return _message(work.result().lines)
        then = "The answer will follow." if will_tell else "Look at `runs` or `schedules` soon."
        return _message([f"The stores are still working on it. {then}"])

    def _settings(self) -> SlackSettings:
        if not self._path.exists():
            raise HTTPException("Slack is not set up", status_code=404)
        try:
            settings = read_toml(self._path)
            with located(self._path):
                return shaped(settings, SlackSettings)
        except BadInput as error:  # for the log, and not for whoever is calling
            raise StorageError(str(error)) from None

    def _is_new(self, signature: str, now: float) -> bool:
        """After a restart, the stores know a repeat by its key, which comes from the signature."""
        while self._seen and self._seen[oldest := next(iter(self._seen))] < now:
            del self._seen[oldest]
        is_new = signature not in self._seen
        self._seen.setdefault(signature, now + 2 * WINDOW_S)
        return is_new

    def _begin(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _as_user(self, user: str, do: Callable[[UserJobs], T]) -> T:
        def work() -> T:
            with jobs_of(self._console, user) as jobs:
                return do(jobs)

        async with self._console.job_requests:
            return await sync_to_thread(work)

    async def _obey(self, user: str, text: str, ref: str, sent_at: int) -> SlackReply:
        if len(text) > MAX_COMMAND_CHARS:
            return SlackReply([f"A command may have {MAX_COMMAND_CHARS:,} characters at most."])
        try:
            return await self._as_user(user, lambda jobs: obey(jobs, text, ref, sent_at))
        except (BadInput, Refused) as error:
            return SlackReply([f"Not done: {error}"])
        except HTTPException as error:
            return SlackReply([f"Not done: {error.detail}"])
        except NoAnswer:
            return SlackReply(
                ["A store did not answer, and may have acted: see `runs` or `schedules`."]
            )

    async def _follow(
        self, user: str, work: asyncio.Task[SlackReply], url: str, *, is_answered: bool
    ) -> None:
        """Slack takes five posts to one address, so all the runs' ends go in one."""
        reply, until = await work, time.monotonic() + FOLLOW_S
        if not is_answered:
            await _post(url, reply.lines)
        lines = reply.lines
        while reply.started and time.monotonic() < until:
            try:
                runs = await self._as_user(user, lambda jobs: [*map(jobs.brief, reply.started)])
            except Forbidden:
                return
            except (Refused, NoAnswer, HTTPException):  # its home may come back
                pass
            else:
                lines = list(map(run_in_words, runs))
                if not any(run.status in OPEN for run in runs):
                    await _post(url, lines)
                    return
            await asyncio.sleep(LOOK_S)
        if reply.started:
            await _post(url, [*lines, "It has not ended yet: use `show` from here on."])


@post("/api/slack", status_code=200, include_in_schema=False)
async def slash_command(request: AnyRequest) -> dict[str, object]:
    endpoint: SlackEndpoint = request.app.state.slack
    return await endpoint.take(request)


def _message(lines: list[str]) -> dict[str, object]:
    """Only the asker sees it, and nothing in it becomes a mention, a link's label or a style."""
    text = "\n".join(map(printable, lines))
    if len(text) > MAX_REPLY_CHARS:
        text = text[:MAX_REPLY_CHARS] + "…"
    return {"response_type": "ephemeral", "mrkdwn": False, "text": escape(text)}


async def _post(url: str, lines: list[str]) -> None:
    async with WebhookPoster(use_proxy=True) as poster:
        if failure := await poster.post(url, msgspec.json.encode(_message(lines))):
            log("slack", f"a reply to Slack was lost: {failure}", level=logging.WARNING)
