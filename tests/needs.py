"""Leaves out the tests that this machine cannot run, and says so.

Under CI=true they all run, but for those that need a WooCommerce.
"""

import os
import shutil
import subprocess
from collections import Counter
from functools import cache

import pytest

NAMESPACES = "user namespaces, with unshare, nsenter, ip and nft"
CHROMIUM = "Chromium"
SYSTEMD = "systemd-analyze"
POSTGRES = "a PostgreSQL server, found through pg_config"
PHP = "PHP's command line"
WOOCOMMERCE_SITE = "TIENDAS_TEST_SITE"
WOOCOMMERCE = f"a running WooCommerce, named in {WOOCOMMERCE_SITE}"

_PROBES = {
    NAMESPACES: "command -v nsenter && PATH=$PATH:/usr/sbin:/sbin unshare --map-root-user --net "
    "--mount sh -c 'ip link add one type veth peer name two && nft add table ip faults'",
    CHROMIUM: "command -v chromium || command -v chromium-browser",
    SYSTEMD: "command -v systemd-analyze",
    POSTGRES: 'test -x "$(pg_config --bindir)/initdb"',
    PHP: "command -v php",
    WOOCOMMERCE: f'test -n "${WOOCOMMERCE_SITE}"',
}
_LEFT_OUT = pytest.StashKey[dict]()


def needs_of(test):
    # A fixture that is chosen by a parameter is not among the fixture names.
    parameters = test.callspec.params.values() if hasattr(test, "callspec") else ()
    named = {*test.fixturenames, *[each for each in parameters if isinstance(each, str)]}
    if test.get_closest_marker("namespaces"):
        yield NAMESPACES
    if test.get_closest_marker("systemd"):
        yield SYSTEMD
    if "browser" in test.fixturenames:
        yield CHROMIUM
    if named & {"database_server", "postgres"}:
        yield POSTGRES
    if test.get_closest_marker("php"):
        yield PHP
    if test.get_closest_marker("real_shop"):
        yield WOOCOMMERCE


@cache
def is_here(need):
    shell = shutil.which("sh", path=os.defpath)
    return subprocess.run([shell, "-c", _PROBES[need]], capture_output=True).returncode == 0


@pytest.hookimpl(trylast=True)  # after -k and -m, so that only wanted tests are counted
def pytest_collection_modifyitems(config, items):
    optional = {WOOCOMMERCE} if os.environ.get("CI") == "true" else _PROBES
    needs = [(test, need) for test in items for need in needs_of(test) if need in optional]
    lacking = {test: need for test, need in needs if not is_here(need)}
    items[:] = [test for test in items if test not in lacking]
    config.hook.pytest_deselected(items=list(lacking))
    config.stash[_LEFT_OUT] = dict(Counter(lacking.values()))
    if hasattr(config, "workeroutput"):
        config.workeroutput["left_out"] = config.stash[_LEFT_OUT]


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Under xdist the workers collect, and each finds the same."""
    node.config.stash[_LEFT_OUT] = getattr(node, "workeroutput", {}).get("left_out", {})


def pytest_terminal_summary(terminalreporter, config):
    for need, count in config.stash.get(_LEFT_OUT, {}).items():
        terminalreporter.line(f"Left out for want of {need}: {count} of the tests", yellow=True)
