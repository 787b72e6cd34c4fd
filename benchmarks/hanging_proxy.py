"""A proxy on loopback whose connections can be made to hang."""

import socket
import threading
from contextlib import suppress
from typing import Self

from dgawatch.stack.ports import LOOPBACK


class HangingProxy:
    """A connection that has hung never passes another byte, nor tells either end of a close."""

    def __init__(self, server_port: int) -> None:
        self._server = (LOOPBACK, server_port)
        self._listener = socket.create_server((LOOPBACK, 0))
        self._sockets = {self._listener}
        self._hung = threading.Event()
        self.port: int = self._listener.getsockname()[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for each in list(self._sockets):
            self._close(each)

    def hang(self) -> None:
        """Hang the present connections, and new ones until `mend`."""
        self._hung.set()

    def mend(self) -> None:
        self._hung = threading.Event()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                try:
                    server = socket.create_connection(self._server)
                except OSError:
                    client.close()
                    continue
                self._sockets |= {client, server}
                for source, sink in ((client, server), (server, client)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    ends = [source, sink, self._hung]
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source: socket.socket, sink: socket.socket, hung: threading.Event) -> None:
        with suppress(OSError):
            while (chunk := source.recv(2**18)) and not hung.is_set():
                sink.sendall(chunk)
        if not hung.is_set():
            self._close(sink)

    def _close(self, end: socket.socket) -> None:
        self._sockets.discard(end)
        with suppress(OSError), end:
            end.shutdown(socket.SHUT_RDWR)  # This wakes the thread that waits on it.
