"""An invitation as its store keeps it: one private file, which does not hold the code."""

import time
from pathlib import Path

import msgspec
from msgspec import Struct

from tiendas.settings.config import Config
from tiendas.system.files import write_private

LASTS_S = 15 * 60
KEPT_S = 24 * 3600  # to tell whoever comes late why the code does not work
CLOCK_SLACK_S = 60


class Invitation(Struct, frozen=True):
    key: bytes
    host: int  # the one store that answers it
    made_at: float
    store: int | None  # None for a web server
    is_new: bool
    used_by: bytes = b""  # the public key of the machine that joined

    def has_lapsed(self, utc: float) -> bool:
        return not -CLOCK_SLACK_S <= utc - self.made_at <= LASTS_S


def invitation_file(config: Config, gate: int) -> Path:
    return config.data / f"invitation{gate}.key"


def read_invitation(config: Config, gate: int) -> Invitation | None:
    try:
        return msgspec.json.decode(invitation_file(config, gate).read_bytes(), type=Invitation)
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return None


def write_invitation(config: Config, gate: int, invitation: Invitation) -> None:
    write_private(invitation_file(config, gate), msgspec.json.encode(invitation), replace=True)


def clear_old_invitations(config: Config) -> None:
    for path in config.data.glob("invitation*.key"):
        if time.time() - path.stat().st_mtime > KEPT_S:
            path.unlink(missing_ok=True)
