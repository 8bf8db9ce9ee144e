"""What commands write: results on standard output, progress and warnings on standard error."""

import io
import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TextIO

from yatsurv_core.runtime import Progress, format_time_remaining


def configure_streams() -> None:
    """Make standard output and standard error accept any text, and raise ``OSError`` if any of it is lost."""
    sys.stdout = _configure_stream(sys.stdout)
    sys.stderr = _configure_stream(sys.stderr)


def _configure_stream(stream: TextIO | None) -> TextIO:
    if stream is None:
        # The descriptor was closed at startup, and `print` would discard text. Writes to a read-only one fail.
        stream = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w", buffering=1, encoding="utf-8")
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if isinstance(stream.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, a short write drops the remaining bytes. A buffered writer retries or raises.
        stream = os.fdopen(stream.fileno(), "w", buffering=1, encoding=stream.encoding, closefd=False)
    # UTF-8 for a file or pipe, whatever the system's encoding; escapes for what a terminal cannot show.
    stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    return stream


def flush_streams() -> None:
    """Write all buffered text, or raise ``OSError``."""
    for stream in (sys.stdout, sys.stderr):
        stream.flush()


def discard_unwritable_output() -> None:
    """Redirect each stream that cannot be flushed to the null device, so that Python does not fail again at exit."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_warnings(messages: Iterable[str]) -> None:
    """Print each of ``messages`` on standard error."""
    for message in messages:
        print(f"yatsurv: {message}", file=sys.stderr)


def print_json(document: object) -> None:
    """Print ``document`` as strict JSON, which has no NaN."""
    print(json.dumps(document, indent=2, allow_nan=False))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print ``rows`` in left-aligned columns. The first row is the header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def make_progress_printer(label: str) -> Progress:
    """Return a progress callback that overwrites one line on a terminal, and elsewhere prints about ten lines."""
    start_time = time.monotonic()

    def print_progress(done: int, total: int) -> None:
        nonlocal start_time
        # The first step includes imports and compilation, so the estimate excludes it.
        if done <= 1:
            start_time = time.monotonic()
        time_remaining = format_time_remaining(done - 1, total - 1, time.monotonic() - start_time)
        text = f"{label}: {done} of {total}{time_remaining}"
        if sys.stderr.isatty():
            print(f"\r{text:<60}", end="\n" if done == total else "", file=sys.stderr, flush=True)
        elif done == total or done % max(total // 10, 1) == 0:
            print(text, file=sys.stderr, flush=True)

    return print_progress
