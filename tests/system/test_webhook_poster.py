import asyncio

import pytest

from tests.support import free_port
from tests.webhook_receiver import receiving
from tiendas.system.webhooks import WebhookPoster


def post(url, *headers):
    async def once():
        async with WebhookPoster() as poster:
            return await poster.post(url, b"{}", *headers)

    return asyncio.run(once())


def test_only_a_2xx_counts_and_no_redirect_or_proxy_is_followed(monkeypatch):
    with receiving() as receiver, receiving() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("no_proxy", "")
        receiver.codes = [307, 204]
        assert [post(receiver.url), post(receiver.url)] == ["it answered 307", None]
    assert (len(receiver.posts), proxy.posts) == (2, [])


def test_later_headers_replace_earlier_ones():
    with receiving() as receiver:
        post(receiver.url, {"Content-Type": "text/plain", "A": "1", "B": "ñ"}, {"a": "2"})
    ((_, _, headers, _),) = receiver.posts
    sent = [headers.get_all(name) for name in ("content-type", "a", "b")]
    assert sent == [["text/plain"], ["2"], ["ñ"]]


@pytest.mark.parametrize("token", ["hush\nhush", "hush€"])
def test_a_failure_gives_no_secret_away(token):
    with receiving() as receiver:
        failures = [
            post(receiver.url, {"Token": token}),
            post(f"http://ana:hush@127.0.0.1:{free_port()}/hush"),
            post("http://127.0.0.1:hush/"),
        ]
    assert all(failure and "hush" not in failure for failure in failures)
