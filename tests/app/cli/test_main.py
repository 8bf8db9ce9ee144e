import json
import socket
import subprocess
import sys

import pytest

from yatsurv_app.cli import main


def test_trial_prints_one_json_object_and_progress_elsewhere(capsys):
    assert main(["trial", "whas500", "--as-published", "--models", "cox", "--jobs", "1", "--json"]) == 0
    output = capsys.readouterr()
    estimate = json.loads(output.out)["models"]["cox"]["concordance"]
    assert estimate["low"] < estimate["value"] < estimate["high"]
    assert estimate["value"] == pytest.approx(0.7649, abs=0.0005)
    assert "leak" in output.err


def test_trial_prints_a_table(capsys):
    assert main(["trial", "veterans", "--models", "Cox, yat", "--seeds", "2", "--jobs", "1"]) == 0
    assert "Concordance of yat minus it" in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments", [["nowhere"], ["whas500", "--models", "svm"], ["whas500", "--seeds", "0"]]
)
def test_invalid_input_exits_2_with_one_line(arguments, capsys):
    assert main(["trial", *arguments]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)


def test_a_port_in_use_is_rejected(capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert main(["--port", str(listener.getsockname()[1])]) == 2
    assert "--port" in capsys.readouterr().err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "yatsurv_app", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "yatsurv_app.cli" in imported
    assert not any(name in imported for name in ("numpy", "pandas", "streamlit", "torch"))
