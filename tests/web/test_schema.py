"""Requests generated from the OpenAPI description, valid and not, on a chain of their own."""

import os
import subprocess

from tests.support import COMMANDS
from tests.web.harness import Site

# Generated refs repeat, and a store refuses a known ref before it looks at the rest.
FRESH_REFS = """
import itertools, schemathesis
refs = itertools.count()

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and case.body.get("ref") == "0":
        case.body["ref"] = f"ref {next(refs)}"
"""


def test_schemathesis_finds_no_server_error(open_shops, tmp_path):
    with Site(open_shops({"A": 1000, "0": 1000})) as site:
        site.order({"A": 2}, "0")
        (tmp_path / "schemathesis.toml").write_text('parameters = { "path.store" = 0 }')
        (tmp_path / "hooks.py").write_text(FRESH_REFS)
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        ran = subprocess.run(
            [
                *(COMMANDS / "schemathesis", "run", f"{site.url}/api/openapi.json"),
                *("--header", f"Authorization: {site.admin.headers['Authorization']}"),
                *("--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "12"),
                *("--seed", "1", "--generation-database", "none", "--request-timeout", "60"),
                *("--suppress-health-check", "all"),
            ],
            cwd=tmp_path,
            env=os.environ | {"SCHEMATHESIS_HOOKS": "hooks", "NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr[-2000:]
        with site.shops.operator() as chain:
            written = [entry for entry in chain.ledger(0) if entry.stamp.author == site.admin.user]
        assert len(written) > 3, "hardly any generated request reached the store"
