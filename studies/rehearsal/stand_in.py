"""A marketplace on loopback, with its state in a journal that survives a restart."""

import json
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import parse_qsl, urlsplit

Record = dict[str, Any]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode()))


class Reply(NamedTuple):
    status: int
    body: str = ""
    content_type: str = "application/json"
    location: str = ""


class Handler(BaseHTTPRequestHandler):
    server: "Server"

    def handle_one(self) -> None:
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), self.headers, body)
        if not (reply := self.server.stand_in.exchange(request)):
            return  # Hanging up is how a reply gets lost.
        content = reply.body.encode()
        with suppress(ConnectionError):
            self.send_response(reply.status)
            self.send_header("Content-Type", reply.content_type)
            self.send_header("Content-Length", str(len(content)))
            if reply.location:
                self.send_header("Location", reply.location)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = handle_one

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    stand_in: "StandIn"


class StandIn:
    def __init__(self, state_file: Path) -> None:
        self.state_file = Path(state_file)
        self.tables: dict[str, dict[str, Record]] = defaultdict(dict)
        self.lock = threading.RLock()
        self.skipped_seconds = 0.0
        self._changes: list[tuple[str, str, Record]] = []

    def __enter__(self) -> Self:
        self.state_file.parent.mkdir(parents=True, exist_ok=True)
        self._journal = self.state_file.open("a+", encoding="utf-8")
        self._journal.seek(0)
        for line in self._journal:
            with suppress(ValueError):  # A kill can cut a line short. Its request was never answered.
                for table, key, record in json.loads(line):
                    self.tables[table][key] = record
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        with self.lock:
            self._journal.close()

    def now(self) -> float:
        return time.time() + self.skipped_seconds

    def put(self, table: str, key: str, **fields: Any) -> Record:
        record = self.tables[table].setdefault(key, {})
        record.update(fields)
        self._changes.append((table, key, record))
        return record

    def exchange(self, request: Request) -> Reply | None:
        with self.lock:
            reply = self.respond(request)
            if self._changes:
                self._journal.write("\n" + json.dumps(self._changes))
                self._journal.flush()
                self._changes.clear()
            return reply

    def respond(self, request: Request) -> Reply:
        raise NotImplementedError
