"""A loopback server that speaks OpenAI's chat protocol, and replies as a test tells it to."""

import base64
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, finish_reason="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    body = {"model": "stand-in-2027-01", "choices": [choice | {"finish_reason": finish_reason}]}
    return 200, {}, json.dumps(body)


def pictures_in(request):
    parts = [part["image_url"]["url"] for part in request["messages"][0]["content"] if part["type"] == "image_url"]
    return [base64.b64decode(url.removeprefix("data:image/jpeg;base64,")) for url in parts]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "authorization": self.headers["Authorization"], "at": time.monotonic()}
        with server.lock:
            request["number"] = len(server.requests)
            server.requests.append(request)
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        time.sleep(server.delay)
        status, headers, body = server.reply(request)
        with server.lock:
            server.at_once -= 1
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body.encode())}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ChatServer(ThreadingHTTPServer):
    """`reply` takes a request, and gives a status, headers and a body."""

    request_queue_size = 128

    def __init__(self, reply=lambda request: completion("A"), delay=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.delay, self.lock = reply, delay, threading.Lock()
        self.requests, self.at_once, self.most_at_once = [], 0, 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # A killed worker hangs up.
            super().handle_error(request, client_address)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
