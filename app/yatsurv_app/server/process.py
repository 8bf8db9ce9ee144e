"""Setup and lifetime of a process that serves the dashboard."""

import os
import signal
import time
from contextlib import suppress


def dedicate_process() -> None:
    """Configure a process that only serves the dashboard. Call it before NumPy is imported."""
    # Clients and background fits already keep the cores busy, and idle library threads would spin on them.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # The first process of a container would otherwise ignore `docker stop`.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def wait_until_interrupted(url: str) -> None:
    """Print ``url``, and block until Ctrl+C so that the server's daemon thread keeps running."""
    with suppress(KeyboardInterrupt):
        print(f"The dashboard is at {url} (Ctrl+C stops it)", flush=True)
        while True:
            time.sleep(60)
