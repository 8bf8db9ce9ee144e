"""``python -m benchmarks [NAME ...]`` prints a Markdown table for each named module, or for all."""

import importlib
import os
import pkgutil
import sys
import tempfile

import benchmarks
from benchmarks.harness import print_table


def main() -> None:
    names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["YATSURV_CACHE"] = cache
        for name in names:
            module = importlib.import_module(f"benchmarks.{name}")
            if hasattr(module, "measure"):
                print(f"### {name}\n")
                print_table(
                    ["Work", "yatsurv", "Peer", "Ratio", "Target"],
                    (row.format_cells() for row in module.measure()),
                )


if __name__ == "__main__":
    main()
