"""Whether a store's config gives its jobs process work that no command will announce."""

from os.path import isfile
from pathlib import Path

from tiendas.model.errors import BadInput
from tiendas.settings.config import Config, own_file
from tiendas.settings.toml import parse_toml, read_text
from tiendas.system.files import file_version

MAX_PARSED_CHARS = 2**15  # a longer file would hold the store up


class ScheduleProbe:
    """Selling waits meanwhile, so in doubt it says yes. That costs only an idle process."""

    def __init__(self, config: Config, store: int) -> None:
        self._config, self._store = config, store
        self._without: set[object] = set()  # versions of files that hold no schedule for it

    def has_watchers(self) -> bool:
        return own_file(self._config.folder, "watchers", self._store).exists()

    def exists(self) -> bool:
        if self.has_watchers():
            return True
        known, self._without = self._without, set()
        for path in self._config.folder.glob("flows/**/*.toml"):
            version = path, file_version(path)
            if version not in known and isfile(path) and self._is_mine(path):
                return True
            self._without.add(version)
        return False

    def _is_mine(self, path: Path) -> bool:
        try:
            text = read_text(path)
        except BadInput:  # the jobs process could not read it either
            return False
        if "schedule" not in text:
            return False
        if len(text) > MAX_PARSED_CHARS:
            return True
        try:
            flow = parse_toml(text, path)
        except BadInput:  # the jobs process will tell what is wrong with it
            return True
        home = flow.get("home")
        return "schedule" in flow and (not isinstance(home, int) or home == self._store)
