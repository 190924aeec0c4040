import base64
import hmac
import json

import pytest

from ecommerce import BadInput, Order
from tests.api_server import serving
from tests.support import wait_for
from tests.webhook_receiver import receiving
from tiendas.protocol import commands
from tiendas.system.webhooks import checked_url, signed_headers, signing_key


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


@pytest.fixture
def pick_up(web_shop):
    product, client = web_shop.product(100), web_shop.client()

    def pick_up(*orders):
        for order in orders:
            code = client.place(Order(order, {product: 1}), pickup="later").code
            web_shop.write(0, commands.Pickup(code))

    return pick_up


def test_the_signature_matches_the_standard_webhooks_test_vector():
    key = signing_key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "here")
    signed = signed_headers(
        key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}'
    )
    assert signed["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_bad_secrets_and_urls_are_refused():
    for secret in ("c2hvcnQ=", "not base64 at all, though it is long enough", "ñ" * 40):
        with pytest.raises(BadInput, match="THE_VARIABLE"):
            signing_key(secret, "THE_VARIABLE")
    for url in ("", "shop.example/hook", "ftp://shop.example", "http://", "http://a:99999"):
        with pytest.raises(BadInput):
            checked_url(url)


def test_events_are_signed_retried_in_order_and_resumed(web_shop, receiver, pick_up):
    words = "--channel", web_shop.channel, "--webhook", receiver.url
    receiver.codes = [307, None]
    pick_up("W1", "W2")
    with serving(web_shop.shops, *words) as api:
        wait_for(lambda: 'outcome="delivered"} 2' in api.get("/metrics").text, "two deliveries")
        assert "hush" not in str(api.log) + api.get("/metrics").text
    pick_up("W3")
    with serving(web_shop.shops, *words[:2], TIENDAS_WEBHOOKS=receiver.url):
        wait_for(lambda: "W3" in receiver.orders(), "the event from between the runs")
    assert receiver.orders() == ["W1", "W2", "W3"]
    ids = [headers["webhook-id"] for _, _, headers, _ in receiver.posts]
    assert len(set(ids[:3])) == 1 and len(set(ids)) == 3
    key = base64.b64decode((web_shop.shops.folder / "webhook.key").read_text())
    for _, path, headers, body in receiver.posts:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert base64.b64decode(headers["webhook-signature"][3:]) == hmac.digest(
            key, signed, "sha256"
        )
        assert (path, json.loads(body)["type"]) == ("/hook?key=hush", "order.picked_up")


def test_events_share_a_connection_and_wait_for_no_body(web_shop, receiver, pick_up):
    pick_up("W1", "W2", "W3")
    with serving(web_shop.shops, "--channel", web_shop.channel, "--webhook", receiver.url) as api:
        wait_for(lambda: 'outcome="delivered"} 3' in api.get("/metrics").text, "three deliveries")
        assert len(receiver.callers) == 1
        receiver.usual_code, receiver.promised_bytes = 200, 10**9
        pick_up("W4")
        wait_for(lambda: 'outcome="delivered"} 4' in api.get("/metrics").text, "the fourth")
    assert receiver.orders(200) == ["W4"]


def test_one_server_delivers_and_another_takes_over(web_shop, receiver, pick_up):
    pick_up("old")
    start = next(web_shop.client().events(follow=True)).cursor
    words = "--channel", web_shop.channel, "--webhook", receiver.url, "--webhook-after", start
    orders = [f"W{number}" for number in range(20)]
    with serving(web_shop.shops, *words) as one, serving(web_shop.shops, *words) as two:
        pick_up(*orders)
        wait_for(lambda: orders[-1] in receiver.orders(), "the deliveries")
        assert receiver.orders() == orders
        receiver.usual_code = 500
        pick_up("stuck", "behind")
        (holder,) = wait_for(
            lambda: [api for api in (one, two) if "answered 500" in str(api.log)], "a failure"
        )
        holder.process.kill()
        holder.process.wait()
        receiver.usual_code = 204
        wait_for(lambda: "behind" in receiver.orders(), "the other server")
    assert list(dict.fromkeys(receiver.orders())) == [*orders, "stuck", "behind"]
    assert set(receiver.orders(500)) == {"stuck"}


def test_a_receiver_that_asks_for_a_pause_gets_it(web_shop, receiver, pick_up):
    receiver.codes, receiver.retry_after = [429], "2"
    pick_up("W1")
    with serving(web_shop.shops, "--channel", web_shop.channel, "--webhook", receiver.url):
        wait_for(receiver.orders, "the second try")
    assert receiver.times[1] - receiver.times[0] >= 2
