"""A TLS proxy on loopback, which passes requests on as docs/console.md asks."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def tls_proxy(url, folder):
    """Yields its own address. Its certificate is self-signed."""

    class Proxy(BaseHTTPRequestHandler):
        def pass_on(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            forwarded = {"X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.7"}
            with closing(HTTPConnection(url.removeprefix("http://"))) as console:
                console.request(self.command, self.path, body, dict(self.headers) | forwarded)
                answer = console.getresponse()
                self.send_response_only(answer.status)
                for header in answer.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = pass_on

    pem = folder / "proxy.pem"
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            *key,
            "-subj",
            "/CN=127.0.0.1",
            "-out",
            pem.with_suffix(".crt"),
        ],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem.with_suffix(".crt"), pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        server.handle_error = lambda *_: None  # a browser drops the connections that it has spare
        server.socket = context.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
