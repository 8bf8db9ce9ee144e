import json
import os
import subprocess
import sys

import numpy as np

from tests.support import ROOT
from yatsurv_core.runtime.jit import jit_compile

PROGRAM = """
import json
from yatsurv_core.runtime.jit import jit_compile

@jit_compile()
def double(value):
    return 2 * value

print(json.dumps({"result": double(21), "cache_hits": sum(double.stats.cache_hits.values())}))
"""


def run_program(directory):
    """Run PROGRAM in a new process whose home is `directory / "home"`, and return its output."""
    script = directory / "program.py"
    if not script.exists():
        script.write_text(PROGRAM)
    environment = {"HOME": str(directory / "home"), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
    return json.loads(subprocess.check_output([sys.executable, script], env=environment))


def test_a_second_process_loads_the_compiled_code_from_disk(tmp_path):
    assert run_program(tmp_path) == {"result": 42, "cache_hits": 0}
    assert run_program(tmp_path) == {"result": 42, "cache_hits": 1}


def test_compilation_works_when_no_cache_directory_is_writable(tmp_path):
    # Permissions do not restrict root, so regular files block the directories.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert run_program(tmp_path) == {"result": 42, "cache_hits": 0}


def test_division_by_zero_follows_numpy():
    @jit_compile()
    def divide(numerator, denominator):
        return numerator / denominator

    assert divide(1.0, 0.0) == np.inf


def test_importing_the_package_does_not_import_numba():
    program = "import sys, yatsurv_core; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
