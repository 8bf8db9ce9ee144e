"""Reading and checking a user's cohort, against pandas reading the same file and checking nothing."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, measure_command_seconds, measure_seconds
from yatsurv_core import InputError, hazard_ratios, load_cohort, read_cohort
from yatsurv_core.cohorts.limits import MAX_ROWS

OUTCOME = {"time": "time", "event": "event", "covariates": "all"}
FLAGS = ("--time", "time", "--event", "event", "--covariates", "all")
_PEAK_MEMORY_SCRIPT = "from benchmarks.harness import read_peak_gigabytes; {}; print(read_peak_gigabytes())"


def simulate_registry(patient_count: int) -> pd.DataFrame:
    """Simulate an id, the outcome, 14 measurements (5 with missing values), 7 counts, 5 categories and a leak."""
    generator = np.random.default_rng(0)
    table = {
        "id": np.arange(patient_count),
        "time": generator.integers(1, 4000, patient_count),
        "event": generator.integers(0, 2, patient_count),
    }
    for number in range(14):
        is_missing = generator.random(patient_count) < (0.1 if number < 5 else 0)
        table[f"marker_{number}"] = np.where(
            is_missing, np.nan, generator.normal(50, 10, patient_count).round(2)
        )
    table |= {f"count_{number}": generator.poisson(3 + 10 * number, patient_count) for number in range(7)}
    levels = ["north", "south", "east", "west", "centre"]
    table |= {f"group_{number}": generator.choice(levels, patient_count) for number in range(5)}
    table["cause"] = np.where(table["event"], generator.choice(["heart", "cancer"], patient_count), "")
    return pd.DataFrame(table)


def _write_million_rows(path: Path, **csv_options: str) -> None:
    """Write ten copies of 100,000 patients under new ids, which is much faster than a million new ones."""
    header, *rows = (
        simulate_registry(100_000).drop(columns="id").to_csv(index=False, **csv_options).splitlines()
    )
    separator = csv_options.get("sep", ",")
    with path.open("w") as file:
        file.write(f"id{separator}{header}\n")
        file.writelines(f"{number}{separator}{row}\n" for number, row in enumerate(rows * 10))


def _compare_with_pandas(
    description: str, path: Path, *, repeats: int, target: float | None, **csv_options: str
) -> Row:
    return Row(
        description,
        measure_seconds(lambda: read_cohort(path, **OUTCOME), repeats=repeats),
        peer="pandas.read_csv alone",
        peer_value=measure_seconds(lambda: pd.read_csv(path, **csv_options), repeats=repeats),
        min_ratio=target,
    )


def _measure_peak_memory(code: str) -> float:
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT.format(code)]
    return float(
        subprocess.run(command, check=True, capture_output=True, cwd=Path(__file__).parents[1]).stdout
    )


def _read_oversized_file(path: Path) -> None:
    try:
        read_cohort(path, **OUTCOME)
    except InputError:
        return
    raise AssertionError("a file past the limit was read")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "cohort.csv")
        simulate_registry(9000).to_csv(path, index=False)
        yield _compare_with_pandas("Read and check 9,000 rows by 30 columns", path, repeats=5, target=None)
        yield Row(
            "`yatsurv check`, 9,000 rows by 30 columns", measure_command_seconds("check", str(path), *FLAGS)
        )

        _write_million_rows(path)
        yield _compare_with_pandas("Read and check a million rows by 30 columns", path, repeats=3, target=0.5)
        yield Row(
            "Peak memory for the same",
            _measure_peak_memory(
                f"from yatsurv_core import read_cohort; read_cohort({str(path)!r}, **{OUTCOME})"
            ),
            "GB",
            "pandas.read_csv alone",
            _measure_peak_memory(f"import pandas; pandas.read_csv({str(path)!r})"),
        )
        yield Row(
            "`yatsurv check --json`, a million rows",
            measure_command_seconds("check", str(path), *FLAGS, "--json", repeats=1),
        )

        csv_options = {"sep": ";", "decimal": ",", "na_rep": "NA"}
        _write_million_rows(path, **csv_options)
        del csv_options["na_rep"]
        description = "The same with semicolons, decimal commas and NA"
        yield _compare_with_pandas(description, path, repeats=1, target=0.5, **csv_options)

        path.write_text("time,event,age\n" + "10,1,60\n" * 10 * MAX_ROWS)
        yield Row(
            "Reject a file of 20 million rows", measure_seconds(lambda: _read_oversized_file(path), repeats=1)
        )

    try:
        support = load_cohort("support")
    except InputError:
        return
    yield Row(
        "Hazard ratios and both checks of proportional hazards, SUPPORT",
        measure_seconds(lambda: hazard_ratios(support)),
        maximum=1,
    )
