"""A command that fails to write its output never exits with 0."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and file size limits")

# `main` handles the streams of every command, so a stub command avoids importing the library.
PROGRAM = """
import resource, sys
from yatsurv_app import cli

def write_output(arguments):
    print("a warning", file=sys.stderr)
    sys.stdout.write("x" * 2000)

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
cli.serve_dashboard = write_output
sys.exit(cli.main(sys.argv[2:]))
"""


@pytest.fixture(params=["", "1"], ids=["buffered", "unbuffered"])
def run_process(request):
    def run_process(*arguments, max_file_size=10_000, **options):
        return subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM, str(max_file_size), *arguments],
            env=os.environ | {"PYTHONUNBUFFERED": request.param},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    return run_process


def test_complete_output_exits_with_0(run_process):
    process = run_process()
    assert (process.returncode, len(process.stdout), process.stderr) == (0, 2000, "a warning\n")


def test_a_truncated_file_exits_with_2_and_one_message(run_process, tmp_path):
    with (tmp_path / "output.csv").open("w") as file:
        process = run_process(max_file_size=1000, stdout=file)
    assert process.returncode == 2
    assert process.stderr.splitlines()[1:] == ["yatsurv: [Errno 27] File too large"]


@pytest.mark.parametrize(
    ("stream", "arguments"), [("stdout", ["--version"]), ("stdout", ["--help"]), ("stderr", [])]
)
def test_a_full_disk_exits_with_2(run_process, stream, arguments):
    with Path("/dev/full").open("w") as file:
        assert run_process(*arguments, **{stream: file}).returncode == 2


def test_a_closed_pipe_exits_with_141_and_no_message(run_process):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as file:
        process = run_process(stdout=file)
    assert (process.returncode, process.stderr) == (141, "a warning\n")


def test_a_closed_descriptor_exits_with_2(run_process):
    assert run_process(preexec_fn=lambda: os.close(1)).returncode == 2
