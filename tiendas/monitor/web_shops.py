"""What the web shops say of an order that no store filled. Only their journals know of it."""

import os
import subprocess
import sys
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from tiendas.model.errors import ReasonCode
from tiendas.model.values import Status
from tiendas.settings.config import Config

ASK_S = 20
MOST_CHANNELS = 8


class ShopAnswer(Struct):
    channel: str = ""
    status: Status | None = None  # None if the journal could not be read
    reason_code: ReasonCode | None = None
    visited: list[int] = []
    skipped: list[int] = []


def ask_web_shops(config: Config, order: str) -> list[ShopAnswer]:
    """One answer for each channel whose journal this machine can reach."""
    if os.environ.get("TIENDAS_JOURNAL", "sqlite") != "sqlite":
        channels = [os.environ.get("TIENDAS_CHANNEL") or "web"]
    else:
        files = sorted(config.data.glob("journal-*.db"))
        channels = [unquote(path.stem.removeprefix("journal-")) for path in files]
    return [_ask(config, channel, order) for channel in channels[:MOST_CHANNELS]]


def _ask(config: Config, channel: str, order: str) -> ShopAnswer:
    """In a process of its own, since the ecommerce is a program apart."""
    command = (
        sys.executable,
        "-P",
        "-m",
        "ecommerce.cli.look_up",
        str(config.folder),
        channel,
        order,
    )
    try:
        said = subprocess.run(command, capture_output=True, timeout=ASK_S).stdout
        answer = msgspec.json.decode(said, type=ShopAnswer)
    except (OSError, subprocess.TimeoutExpired, msgspec.DecodeError):
        answer = ShopAnswer(reason_code=ReasonCode.NO_ANSWER)
    answer.channel = channel
    return answer
