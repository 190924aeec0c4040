import asyncio
import ssl
import subprocess
import time
from email.utils import formatdate

import pytest

from tests.support import free_port
from tests.webhook_receiver import receiving
from tiendas.system import webhooks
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
        assert [str(post(receiver.url)), post(receiver.url)] == ["it answered 307", None]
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
    assert all(failure and "hush" not in str(failure) for failure in failures)


def test_retry_after_is_read_as_seconds_or_a_date_and_bounded():
    in_ten_minutes = formatdate(time.time() + 600, usegmt=True)
    cases = {"7": 7, "soon": 0, "-3": 0, "9" * 30: 3600, formatdate(0, usegmt=True): 0}
    with receiving() as receiver:
        receiver.usual_code = 503
        for receiver.retry_after, wait_s in cases.items():
            assert post(receiver.url).retry_after_s == wait_s
        receiver.retry_after = in_ten_minutes
        assert post(receiver.url).retry_after_s == pytest.approx(600, abs=120)


def test_a_private_authority_is_trusted_only_through_ssl_cert_file(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=office"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    files = "-keyout", key, "-out", certificate
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setattr(webhooks, "tls", webhooks.tls.__wrapped__)
    with receiving(tls) as receiver:
        url = receiver.url.replace("http:", "https:")
        assert "CERTIFICATE_VERIFY_FAILED" in str(post(url))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert post(url) is None
