"""The comparison of one patient with the prototypes that contribute most to their score."""

import pandas as pd

from yatsurv_app.components.row_table import Cell, Row, render_row_table
from yatsurv_app.components.widgets import DownloadContext, render_download_csv, render_section
from yatsurv_core.cohorts import Cohort
from yatsurv_core.prototypes import ScoreBreakdown


def render_score_decomposition(breakdown: ScoreBreakdown, cohort: Cohort, context: DownloadContext) -> None:
    render_section(
        "Beside the leading prototypes",
        "Every value is this patient's, unless marked as the prototype's. “Like” means more so than the average "
        "patient. A shared number is within half a standard deviation.",
    )
    rows = []
    frames = {}
    for contribution in breakdown.leading:
        prototype = contribution.prototype
        shared_phrases, different_phrases = contribution.format_values(cohort.get_label, max_count=3)
        cells = [
            Cell(f"{'Like' if contribution.alike else 'Unlike'} {prototype}"),
            Cell(f"× {contribution.factor:.2f}", tone="raises" if contribution.term > 0 else "lowers"),
            Cell(", ".join(shared_phrases) or "–", tone="prose"),
            Cell(", ".join(different_phrases) or "–", tone="prose"),
        ]
        rows.append(Row(prototype, cells))
        frames[prototype, True] = contribution.shared
        frames[prototype, False] = contribution.different
    columns = {"Prototype": "", "Hazard": "", "Shares": "", "Differs in": ""}
    render_row_table("resemblance", columns, rows, height=600)
    if frames:
        render_download_csv(
            lambda: pd.concat(frames, names=["number", "shared"]), "resemblance", context=context
        )
