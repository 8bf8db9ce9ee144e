from dataclasses import replace
from pathlib import Path

import yatsurv_core
from yatsurv_app.cli import main

SPARSE_TEXT_FILE = Path(__file__).parents[2] / "cohorts" / "files" / "other_specify.csv"
ARGUMENTS = [
    "trial",
    str(SPARSE_TEXT_FILE),
    "--time",
    "days",
    "--event",
    "died",
    "--seeds",
    "5",
    "--jobs",
    "1",
]


def test_a_sparse_text_column_fails_no_split(capsys):
    assert main([*ARGUMENTS, "--models", "cox"]) == 0
    output = capsys.readouterr()
    assert "means over 5 splits," in output.out
    assert "Failed" not in output.err


def test_the_heading_counts_the_splits_that_finished(capsys, monkeypatch):
    run_trial = yatsurv_core.run_trial

    def run_trial_with_failures(*arguments, **options):
        result = run_trial(*arguments, **options, n_bootstrap=0)
        failed = {("cox", 0), ("weibull", 0), ("weibull", 3)}
        return replace(
            result, scores={key: scores for key, scores in result.scores.items() if key not in failed}
        )

    monkeypatch.setattr(yatsurv_core, "run_trial", run_trial_with_failures)
    assert main([*ARGUMENTS, "--models", "cox,weibull"]) == 0
    assert "means over 4 of 5 splits (3 for weibull)," in capsys.readouterr().out
