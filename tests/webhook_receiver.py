"""A web shop's end of a webhook, on a free port."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        code = self.server.codes.pop(0) if self.server.codes else self.server.usual_code
        self.server.posts.append((code, self.path, self.headers, body))
        if code:  # or else it hangs up
            self.send_response(code)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?key=hush"
        self.posts, self.codes, self.usual_code = [], [], 204

    def orders(self, code=204):
        return [json.loads(post[3])["data"]["order"] for post in self.posts if post[0] == code]


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()
