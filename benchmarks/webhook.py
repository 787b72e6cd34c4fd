"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from dgawatch.stack.ports import LOOPBACK

type Page = dict[str, Any]


@contextmanager
def webhook() -> Iterator[tuple[str, list[Page]]]:
    """Yield its address, and the list that pages are added to as they arrive."""
    pages: list[Page] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            length = int(self.headers["Content-Length"])
            if len(body := self.rfile.read(length)) == length:  # Or the sender was killed.
                pages.append(json.loads(body))
                self.send_response(204)
                self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/pages", pages
        finally:
            server.shutdown()
