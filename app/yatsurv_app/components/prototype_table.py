"""The table of prototypes, in which a row's toggle deletes or restores that prototype."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from yatsurv_app.components.row_table import Cell, Row, render_row_table
from yatsurv_app.components.widgets import render_caption, render_download_csv
from yatsurv_app.state import SELECTED_PROTOTYPE, Workspace, edits
from yatsurv_core.models.yat import Edit
from yatsurv_core.plots.prototypes import format_prototype_label
from yatsurv_core.prototypes import EditBench, Readout, format_duration, format_percent, prototype_readout
from yatsurv_core.tables import format_value


def render_prototype_table(
    workspace: Workspace,
    readout: Readout,
    bands: pd.DataFrame | None,
    history: Sequence[Edit],
    locked: tuple[int, ...],
    selected: int,
) -> None:
    """Render the table, with the prototype ``selected`` highlighted.

    ``bands`` has the unedited prototypes' ``hazard_ratio``, ``low`` and ``high``. The ``locked`` prototypes were
    already deleted when the model was loaded, and cannot be restored.
    """
    session = workspace.session
    cause = workspace.cause
    selection_scope = session.get_scope(SELECTED_PROTOTYPE)
    edit_scope = session.get_scope(edits.get_parameter_name(cause))

    def select_prototype(prototype: int) -> None:
        session.set_parameters({SELECTED_PROTOTYPE: str(prototype)}, selection_scope)

    def store_deletions(deleted: list[int]) -> None:
        current = edits.get_history(session, cause, edit_scope)
        edits.store_history(
            session, cause, edits.set_deleted_prototypes(current, {*deleted} - {*locked}), edit_scope
        )

    table = readout.table
    band_notes = {}
    ratio_subtitle = "to average"
    if bands is not None:
        ratio_subtitle += "; unedited (95%)" if history else "; 95%"
        for prototype, ratio, low, high in bands.itertuples():
            interval = f"{_format_ratio(low)} to {_format_ratio(high)}"
            band_notes[prototype] = f"{_format_ratio(ratio)} ({interval})" if history else interval
    max_share = table["share"].max() or 1.0
    rows = []
    for prototype, record in enumerate(table.to_dict("records")):
        cells = _make_cells(prototype, record, band_notes.get(prototype, ""), max_share)
        rows.append(Row(prototype, cells, on=record["status"] != "deleted", locked=prototype in locked))
    horizon_text = format_duration(readout.horizon, workspace.cohort.time_unit)
    columns = {
        "On": "",
        "No.": "",
        "Prototype": "the values that set it apart",
        "Hazard ratio": ratio_subtitle,
        "Near": "patients",
        "Incidence" if readout.competing else "Had event": f"by {horizon_text}; 95%",
        "Share": "of score",
    }
    render_row_table(
        "readout",
        columns,
        rows,
        height=425,
        row_label="Prototype",
        selected=selected,
        on_select=select_prototype,
        on_toggle=store_deletions,
    )
    context = workspace.describe_model(workspace.yat_name) | {"horizon": readout.horizon}
    data = table if bands is None else lambda: table.join(bands.add_prefix("unedited "))
    render_download_csv(data, "prototypes", context=context)


def _format_ratio(value: float) -> str:
    return format_value(float(f"{value:.2g}"))


def _make_cells(prototype: int, record: Mapping[Any, Any], band_note: str, max_share: float) -> list[Cell]:
    weight = record["weight"]
    status = "" if record["status"] == "trained" else record["status"]
    tone: Literal["", "raises", "lowers"] = ""
    if weight:
        tone = "raises" if weight > 0 else "lowers"
    interval = (
        ""
        if np.isnan(record["low"])
        else f"{format_percent(record['low'])} to {format_percent(record['high'])}"
    )
    return [
        Cell(format_prototype_label(prototype, weight), status, tone=tone),
        Cell(record["description"], tone="prose"),
        Cell(_format_ratio(record["hazard_ratio"]), band_note),
        Cell(f"{record['patients']:,}"),
        Cell(format_percent(record["observed"]), interval),
        Cell(format_percent(record["share"]), bar=record["share"] / max_share),
    ]


def render_prototype_table_notes(workspace: Workspace, bench: EditBench, horizon: float) -> None:
    readout = workspace.run_sync(prototype_readout, bench.model, bench.train, horizon=horizon)
    cohort = workspace.cohort
    period = format_duration(horizon, cohort.time_unit)
    if cohort.outcome.entry is not None:
        period += " of entry"
    estimator = "the Kaplan-Meier estimate"
    if readout.competing:
        estimator = (
            f"the Aalen-Johansen cumulative incidence of {cohort.causes[0]}, and hazard ratios are "
            "cause-specific"
        )
    sentences = [
        "▲ raises the risk of those who resemble it, and ▼ lowers it. The hazard ratio is that of a patient with "
        f"its values, under the whole model. “Near” counts those closest to it among {readout.patients:,} training "
        f"patients, and their observed risk is {estimator}.",
        f"Among them all it is {format_percent(readout.overall.value)} within {period}.",
    ]
    if workspace.yat_name in workspace.user_models:
        sentences.append(
            "Training patients here are those of this cohort outside the test set, whether or not they trained this "
            "model. The baseline hazard is estimated on them, both before and after an edit."
        )
    if bench.model.recipe == "published":
        sentences.append(
            "The published recipe lets prototypes leave the observed ranges and fall between levels."
        )
    render_caption(" ".join(sentences))
