"""A real `ecommerce serve` process on a free port, for tests and benchmarks."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.support import wait_for

TOKEN = "a-token-for-the-tests"


class Api(httpx.Client):
    def __init__(self, process, log_file):
        self.process, self.log_file = process, log_file
        self.url = wait_for(self._url, "the API to listen")
        headers = {"authorization": f"Bearer {TOKEN}"}
        super().__init__(base_url=self.url, headers=headers, timeout=90, trust_env=False)

    @property
    def log(self):
        return [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]

    def place(self, order, lines, **options):
        return self.put(f"/orders/{quote(order, safe='')}", json={"lines": lines, **options})

    def wish(self, order, wish, **options):
        return self.post(f"/orders/{quote(order, safe='')}/{wish}", json=options or None)

    def _url(self):
        assert self.process.poll() is None, self.process.stderr.read()
        return next((line["url"] for line in self.log if line["event"] == "listening"), None)


@contextmanager
def serving(shops, *arguments, **variables):
    """Unless it was killed, the process must stop cleanly at the end."""
    words = "ecommerce", "serve", "--port", 0, "--json", *arguments
    variables = {"TIENDAS_API_TOKEN": TOKEN} | variables
    with (
        tempfile.NamedTemporaryFile() as log,
        shops.spawn(*words, stdout=log, env=variables) as process,
    ):
        try:
            with Api(process, Path(log.name)) as api:
                yield api
        finally:
            was_running = process.poll() is None
            process.terminate()
            errors = process.communicate()[1]
        assert not errors and (process.returncode == 0 or not was_running), errors
