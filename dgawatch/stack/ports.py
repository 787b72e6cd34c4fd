"""Loopback ports for the servers."""

import secrets
import socket

from models.errors import DgawatchError

LOOPBACK = "127.0.0.1"
# Below the range that outgoing connections draw from: one of them could otherwise take a
# server's port while it restarts.
SPARE_PORTS = range(20_000, 32_000)
_handed_out: set[int] = set()


def free_port() -> int:
    while True:
        port = secrets.choice(SPARE_PORTS)
        if port not in _handed_out and not answers(port):
            _handed_out.add(port)
            return port


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def require_free(setting: str, port: int, host: str = LOOPBACK) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise DgawatchError(
            f"Cannot listen on port {port} of {host}: {error.strerror}. "
            f"Stop the program that uses it, or set {setting} to another port."
        ) from None
