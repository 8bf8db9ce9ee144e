import io
import sys

import pytest

from tests.support import simulate
from yatsurv_app.cli import main


@pytest.fixture
def table_path(tmp_path):
    X, y, _ = simulate(120)
    frame = X.rename(columns={"age": "возраст"}).assign(t=y["time"], e=y["event"])
    frame.assign(id=[f"患者{row}" for row in range(len(X))]).to_csv(tmp_path / "mine.csv", index=False)
    return str(tmp_path / "mine.csv")


def capture_output(*arguments, is_terminal=False):
    """Return the bytes that a command writes to a standard output in Windows-1252."""

    class Output(io.BytesIO):
        def isatty(self):
            return is_terminal

    output = Output()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(output, "cp1252", write_through=True))
        assert main(arguments) == 0
        return output.getvalue()


def test_redirected_output_keeps_names_in_any_script(table_path, tmp_path):
    outcome = ["--time", "t", "--event", "e", "--id", "id"]
    model = str(tmp_path / "модель")
    assert "возраст" in capture_output("check", table_path, *outcome).decode()
    assert "модель" in capture_output("fit", table_path, *outcome, "--model", "cox", "-o", model).decode()
    assert "患者119" in capture_output("predict", model, table_path, "--id", "id").decode()


def test_a_terminal_gets_escapes_for_what_it_cannot_show(table_path):
    assert rb"\u0432\u043e" in capture_output(
        "check", table_path, "--time", "t", "--event", "e", is_terminal=True
    )
