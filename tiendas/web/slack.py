"""The Slack slash command: signed requests in, and replies out. It is off without `slack.key`."""

import asyncio
import hmac
import logging
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape, unescape

import httpx
from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from msgspec import Meta

from tiendas.jobs.define.settings import located, shaped
from tiendas.jobs.model.specs import OPEN, Shape
from tiendas.jobs.planning.rights import Forbidden
from tiendas.model.errors import BadInput, NoAnswer, Refused, StorageError
from tiendas.model.ids import printable
from tiendas.serving.log import log
from tiendas.settings.toml import read_toml
from tiendas.web.context import Console
from tiendas.web.slack_commands import Reply, obey, run_in_words
from tiendas.web.user_jobs import UserJobs, jobs_of

T = TypeVar("T")

WINDOW_S = 300
ANSWER_S = 2.0  # Slack waits for 3
FOLLOW_S = 29 * 60  # a response_url lasts for 30 minutes
LOOK_S = 1.0
MAX_TASKS = 200
MAX_COMMAND_CHARS = 4_000
MAX_REPLY_CHARS = 8_000


class Settings(Shape):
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


class Slack:
    """It is touched on the event loop only."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._path = console.access.path.with_name("slack.key")
        self._seen: dict[str, float] = {}  # signatures, and when each can be forgotten
        self._tasks: set[asyncio.Task[Any]] = set()
        self.router = APIRouter(include_in_schema=False)
        self.router.add_api_route("/api/slack", self._take, methods=["POST"])

    async def _take(self, request: Request) -> dict[str, object]:
        settings, body, now = self._settings(), await request.body(), time.time()
        if not is_signed(settings.signing_secret, request.headers, body, now):
            raise HTTPException(401, "the signature is wrong, or older than 5 minutes")
        form = dict(parse_qsl(body.decode(errors="replace")))
        if form.get("ssl_check"):
            return {}
        if form.get("team_id") != settings.team:
            raise HTTPException(403, "this console serves another Slack workspace")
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

    def _settings(self) -> Settings:
        if not self._path.exists():
            raise HTTPException(404, "Slack is not set up")
        try:
            settings = read_toml(self._path)
            with located(self._path):
                return shaped(settings, Settings)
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
            return await run_in_threadpool(work)

    async def _obey(self, user: str, text: str, ref: str, sent_at: int) -> Reply:
        if len(text) > MAX_COMMAND_CHARS:
            return Reply([f"A command may have {MAX_COMMAND_CHARS:,} characters at most."])
        try:
            return await self._as_user(user, lambda jobs: obey(jobs, text, ref, sent_at))
        except (BadInput, Refused) as error:
            return Reply([f"Not done: {error}"])
        except HTTPException as error:
            return Reply([f"Not done: {error.detail}"])
        except NoAnswer:
            return Reply(["A store did not answer, and may have acted: see `runs` or `schedules`."])

    async def _follow(
        self, user: str, work: asyncio.Task[Reply], url: str, *, is_answered: bool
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


def _message(lines: list[str]) -> dict[str, object]:
    """Only the asker sees it, and nothing in it becomes a mention, a link's label or a style."""
    text = "\n".join(map(printable, lines))
    text = text[:MAX_REPLY_CHARS] + "…" * (len(text) > MAX_REPLY_CHARS)
    return {"response_type": "ephemeral", "mrkdwn": False, "text": escape(text)}


async def _post(url: str, lines: list[str]) -> None:
    try:
        # Not among the threads that sales use. It follows no redirect.
        answer = await asyncio.to_thread(httpx.post, url, json=_message(lines), timeout=10)
        answer.raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL) as error:  # its text would give the address away
        log("slack", f"a reply to Slack was lost: {type(error).__name__}", level=logging.WARNING)
