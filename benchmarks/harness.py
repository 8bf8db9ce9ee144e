"""Timing, and the table of results."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """One measurement. With a peer, the target is ``min_ratio`` times its speed; otherwise a limit on ``value``."""

    work: str
    value: float
    unit: str = "s"
    peer: str = ""
    peer_value: float | None = None
    min_ratio: float | None = None
    maximum: float | None = None
    minimum: float | None = None

    def format_cells(self) -> list[str]:
        ratio = self.peer_value / self.value if self.peer_value else None
        targets: list[tuple[str, bool | None]] = []
        if self.min_ratio is not None:
            targets.append((f"≥ {self.min_ratio:g}×", None if ratio is None else ratio >= self.min_ratio))
        if self.maximum is not None:
            targets.append((f"≤ {self.maximum:g} {self.unit}".strip(), self.value <= self.maximum))
        if self.minimum is not None:
            targets.append((f"≥ {self.minimum:g} {self.unit}".strip(), self.value >= self.minimum))
        verdicts = {True: "met", False: "**missed**", None: "peer not installed"}
        return [
            self.work,
            f"{_format_number(self.value)} {self.unit}".strip(),
            f"{self.peer}: {_format_number(self.peer_value)} {self.unit}" if self.peer_value else self.peer,
            "" if ratio is None else f"{ratio:,.1f}×",
            "; ".join(f"{target}, {verdicts[met]}" for target, met in targets),
        ]


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def measure_seconds(
    work: Callable[[], object],
    *,
    repeats: int = 5,
    warm_up: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """Measure the median time of ``work``, by default on the wall."""
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return statistics.median(times)


def measure_command_seconds(*arguments: str, repeats: int = 3) -> float:
    """Measure the median wall time of a ``yatsurv`` command, start-up included."""
    command = [sys.executable, "-m", "yatsurv_app", *arguments]
    return measure_seconds(
        lambda: subprocess.run(command, check=True, capture_output=True), repeats=repeats, warm_up=False
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, row by row as the rows arrive."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def read_peak_gigabytes(process: int | str = "self") -> float:
    """Read the peak memory of a process, on Linux. Unlike ``ru_maxrss``, it is not inherited."""
    return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1e6
