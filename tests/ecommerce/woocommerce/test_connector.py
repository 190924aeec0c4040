"""The connector, as a real process on real stores, against the stand-in."""

import asyncio
import subprocess
import time
from zipfile import ZipFile

import httpx
import pytest

from ecommerce.client.asynchronous import AsyncClient
from ecommerce.woocommerce import connector
from ecommerce.woocommerce.signing import Signer
from ecommerce.woocommerce.site import WooSite
from tests.ecommerce.woocommerce.harness import running
from tests.ecommerce.woocommerce.scenarios import Scenarios
from tests.ecommerce.woocommerce.stand_in import StandIn
from tests.support import wait_for
from tiendas import __version__
from tiendas.system.webhooks import signing_key


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running(tmp_path_factory.mktemp("woocommerce"), StandIn) as harness:
        yield harness


class TestStandIn(Scenarios):
    pass


def test_a_call_must_be_signed_with_the_key_for_its_action_and_lately(shop):
    def status(call_id="changed_1", age_s=0, signed="{}"):
        at = str(int(time.time()) - age_s)
        headers = {"webhook-id": call_id, "webhook-timestamp": at}
        headers["webhook-signature"] = shop.site.signature(call_id, at, signed)
        url = f"http://127.0.0.1:{shop.port}/changed"
        return httpx.post(url, content="{}", headers=headers, trust_env=False).status_code

    assert status() == 200
    assert {status(signed="{ }"), status("orders_1"), status(age_s=400)} == {401}


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, {}), "refuses the key"),
        ((404, {}), "has no Tiendas plugin"),
        ((200, "<html>"), "check the address"),
        ((200, {"body": "[]", "at": "0", "signature": "v1,"}), "not signed"),
    ],
)
def test_a_site_that_answers_wrongly_is_named_and_not_believed(shop, answer, advice):
    with StandIn(None, shop.site.url, shop.key) as site:
        site.respond = lambda *_: answer
        url = site.url.replace("//", "//user:hunter2@")
        said = shop.ecommerce("woocommerce", "import", "--site", url, status=1).stderr
    assert advice in said and "hunter2" not in said


def test_another_site_is_not_let_onto_the_channel(shop):
    words = "woocommerce", "run", "--port", 0, "--site", f"{shop.site.url}/staging"
    shop.kill()
    try:
        assert "--moved" in shop.ecommerce(*words, status=1).stderr
    finally:
        shop.start()


def test_a_second_connector_is_refused_on_any_port(shop):
    words = "woocommerce", "run", "--port", 0, "--site", shop.site.url
    assert "already runs" in shop.ecommerce(*words, status=1).stderr


def test_a_site_that_is_restored_without_an_outage_has_its_levels_put_right(shop, monkeypatch):
    for pause in ("POLL_S", "SWEEP_AFTER_OUTAGE_S", "OUTAGE_PAUSE_S"):
        monkeypatch.setattr(connector, pause, 0.05)
    monkeypatch.setattr(connector, "OVERLAP_S", -5)  # the product was changed only just now
    shop.stock(sku := shop.sku(), 3)
    signer = Signer(signing_key(shop.key, "the key"))

    async def restore(site):
        product = site.add_product(sku, 99)

        def until_right():
            wait_for(lambda: site.level(product) == 3, "the stores' level")

        async with AsyncClient(shop.shops.folder, channel="restored") as client:
            running = connector.Connector(client, WooSite(site.url, signer))
            async with running.running(None):
                await asyncio.to_thread(until_right)
                await asyncio.to_thread(wait_for, lambda: running.levels._turn, "the answer")
                site.restore_level(product, 99)
                await asyncio.to_thread(until_right)

    with StandIn(None, f"http://127.0.0.1:{shop.port}", shop.key) as site:
        asyncio.run(restore(site))


@pytest.mark.php
def test_the_plugin_is_valid_php_and_holds_no_key(shop, tmp_path):
    with ZipFile(shop.folder / "tiendas.zip") as archive:
        archive.extractall(tmp_path)
    assert f"Version: {__version__}" in (tmp_path / "tiendas/tiendas.php").read_text()
    for path in tmp_path.glob("tiendas/*"):
        lint = subprocess.run(["php", "-n", "-l", path], capture_output=True, text=True)
        assert lint.stdout.strip() == f"No syntax errors detected in {path}"
        assert shop.key not in path.read_text()


def test_it_has_a_unit(shop, tmp_path):
    words = "service", "--dir", tmp_path, "--woocommerce"
    shop.run("tiendas", *words, "https://shop.example", "--", "--port", 81)
    (unit,) = tmp_path.glob("*.service")
    assert '"woocommerce" "run" "--site" "https://shop.example" "--port" "81"' in unit.read_text()
    assert "password" in shop.run("tiendas", *words, "https://a:b@shop.example", status=2).stderr
