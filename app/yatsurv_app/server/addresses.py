"""Host names and listening sockets."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from yatsurv_core.exceptions import InputError

LOOPBACK = "127.0.0.1"
LOCAL_HOST_NAMES = (LOOPBACK, "localhost", "::1")
WILDCARD_ADDRESSES = ("0.0.0.0", "::")


def parse_host_name(address: str) -> str:
    """Return the host name in ``address``, which is a name, ``name:port`` or a URL."""
    with suppress(OSError):
        socket.inet_pton(socket.AF_INET6, address)
        return address
    with suppress(ValueError):
        if name := urlsplit(address if "//" in address else f"//{address}").hostname:
            return name
    raise InputError(f"'{address}' names no host. Give --allow-host a name, such as survival.example.org.")


def format_url_host(name: str) -> str:
    """Return ``name`` as it appears in a URL, where an IPv6 address needs brackets."""
    return f"[{name}]" if ":" in name else name


def open_listener(host: str, ports: Sequence[int]) -> socket.socket:
    """Return a socket that listens on the first available of ``ports``, or raise ``InputError``."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    errors = []
    for port in ports:
        try:
            return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        except (OSError, OverflowError, ValueError) as error:
            errors.append(str(error))
    raise InputError(
        f"Cannot listen on {host} port {ports[0]}. Choose another --host or --port. ({errors[0]})"
    )
