import pytest

from yatsurv_app.cli import main


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Return a function that runs ``yatsurv`` in an empty directory, checks its status and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, status=0):
        assert main(list(map(str, arguments))) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run_command
