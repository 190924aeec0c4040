"""A web shop's end of a webhook, on a free port."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.server.callers.add(self.client_address)
        body = self.rfile.read(int(self.headers["content-length"]))
        code = self.server.codes.pop(0) if self.server.codes else self.server.usual_code
        self.server.times.append(time.monotonic())
        self.server.posts.append((code, self.path, self.headers, body))
        self.close_connection = not code  # with no code it hangs up
        if code:
            self.send_response(code)
            self.send_header("location", "/elsewhere")
            self.send_header("retry-after", self.server.retry_after)
            self.send_header("content-length", self.server.promised_bytes)
            self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key=hush"
        self.posts, self.codes, self.usual_code = [], [], 204
        self.retry_after, self.times = "0", []
        self.callers, self.promised_bytes = set(), 0  # it never sends a body

    def orders(self, code=204):
        return [json.loads(post[3])["data"]["order"] for post in self.posts if post[0] == code]


@contextmanager
def receiving(tls=None):
    with Receiver() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
