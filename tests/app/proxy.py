"""A small reverse proxy on loopback."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def running_proxy(upstream_port, host):
    """Run a proxy, and yield its port. It sends ``host`` as every request's Host."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                socket.create_connection(("127.0.0.1", upstream_port)) as upstream,
                suppress(ConnectionError),
            ):
                while True:
                    source = select.select([self.request, upstream], [], [])[0][0]
                    data = source.recv(2**16)
                    if not data:
                        return
                    if source is upstream:
                        self.request.sendall(data)
                    else:
                        upstream.sendall(re.sub(rb"(?<=\r\nHost: )[^\r]*", host.encode(), data))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()
