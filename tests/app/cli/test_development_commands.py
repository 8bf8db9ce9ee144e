"""From a cohort to a report at the command line."""

import json

from tests.support import simulate
from yatsurv_app.cli import main
from yatsurv_core import load_model


def write_cohort(path, seed, patient_count=300):
    """Write a simulated cohort to ``path``, and return the arguments that read it."""
    X, y, _ = simulate(patient_count, seed=seed)
    X.assign(t=y["time"], e=y["event"]).to_csv(path, index=False)
    return str(path), "--time=t", "--event=e"


def test_fit_writes_a_report_with_internal_validation_at_several_horizons(tmp_path, capsys):
    options = "--model=cox", "--horizon=0.5,1", "--threshold=0.4", "--refits=20", "--resamples=20", "--json"
    report = tmp_path / "r.html"
    assert (
        main(
            [
                "fit",
                *write_cohort(tmp_path / "a.csv", 0),
                "-o",
                str(tmp_path / "m"),
                f"--report={report}",
                *options,
            ]
        )
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert result["internal"]["method"] == "bootstrap"
    assert result["other_horizons"][0]["horizon"] == 1
    page = report.read_text(encoding="utf-8")
    for heading in ("Sample size", "Instability", "Other horizons", "TRIPOD+AI"):
        assert f"<h2>{heading}</h2>" in page
    assert "Corrected by the optimism" in page
    assert "For the authors" in page


def test_update_records_itself_and_is_evaluated_by_cross_validation(tmp_path, capsys):
    original_path = str(tmp_path / "m")
    updated_path = str(tmp_path / "n")
    assert main(["fit", *write_cohort(tmp_path / "a.csv", 0), "--model=cox", "-o", original_path]) == 0
    options = "--slope", "--horizon=0.5", "--refits=10", "--resamples=10", f"--report={tmp_path / 'r.html'}"
    assert (
        main(["update", original_path, *write_cohort(tmp_path / "b.csv", 1), "-o", updated_path, *options])
        == 0
    )
    assert "cross-validation of the update" in capsys.readouterr().out
    assert str(load_model(updated_path).provenance_.updates[0]) in (tmp_path / "r.html").read_text(
        encoding="utf-8"
    )


def test_a_report_without_a_horizon_is_rejected_before_any_work(tmp_path, capsys):
    assert main(["fit", "whas500", "-o", str(tmp_path / "m"), f"--report={tmp_path / 'r.html'}"]) == 2
    assert "--horizon" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_check_says_when_there_are_too_few_events(tmp_path, capsys):
    assert main(["check", *write_cohort(tmp_path / "a.csv", 0, patient_count=30)]) == 0
    assert "too small to develop a model" in capsys.readouterr().out


def test_a_threshold_without_a_horizon_is_not_ignored(tmp_path, capsys):
    assert main(["fit", "veterans", "-o", str(tmp_path / "m"), "--threshold=0.2"]) == 2
    assert "--horizon" in capsys.readouterr().err
