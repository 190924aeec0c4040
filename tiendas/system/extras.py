"""The optional libraries, and what to tell someone who lacks them."""

import shlex
import sys
from importlib.util import find_spec
from typing import Literal

from tiendas.model.errors import TiendasError

Extra = Literal["web", "postgres", "notify"]

MODULES: dict[Extra, tuple[str, ...]] = {
    "web": ("httptools", "jinja2", "litestar", "prometheus_client", "uvicorn"),
    "notify": ("apprise", "jinja2"),
    "postgres": ("psycopg",),
}


def require_extra(extra: Extra, what: str) -> None:
    """Call it before importing anything that needs the extra."""
    if missing := [module for module in MODULES[extra] if find_spec(module) is None]:
        pip = shlex.join([sys.executable, "-m", "pip"])
        raise TiendasError(
            f"{what} needs the {extra!r} extra ({missing[0]} is missing): "
            f"in your clone of tiendas, run {pip} install '.[{extra}]'"
        )
