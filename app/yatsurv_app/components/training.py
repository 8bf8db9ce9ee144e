"""The training curves of the models that are fitted by gradient descent."""

import numpy as np

from yatsurv_app.components import controls
from yatsurv_app.components.model_selection import find_unsupported_models
from yatsurv_app.components.widgets import render_chart, render_section
from yatsurv_app.state import Workspace
from yatsurv_core.plots.sweeps import plot_training


def render_training_history(workspace: Workspace) -> None:
    names = [name for name in ("yat", "yat-published", "deepsurv") if name in workspace.model_names]
    unsupported = find_unsupported_models(workspace, names)
    labels = workspace.get_labels((name for name in names if name not in unsupported), edited=False)
    name = controls.render_select("view.training", "Model", labels, width=260)
    model = workspace.get_model(name, edited=False)
    if model is None:
        return
    history = model.history_
    label = labels[name]
    if name != "deepsurv" and model.recipe == "default":
        loss_label = "Fraction of the teacher's variance unexplained"
        description = (
            "The prototypes are trained by distillation, to approximate a teacher: an accurate model that is hard to "
            "read. At 0 they would give its scores exactly. The line can rise midway, when each prototype is "
            "constrained to values that a patient could have."
        )
    else:
        loss_label = "Loss per event"
        description = (
            "The negative partial log-likelihood of the training patients. Lower is a closer fit, which need not "
            "predict better."
        )
    context = {"model": label, "split": workspace.split}
    render_section(f"Did training converge, on split {workspace.split}?", description)
    render_chart(
        plot_training({label: history}, loss_label=loss_label), history.to_frame, "training", context=context
    )
    if np.isfinite(history.concordance).any():
        render_section(
            "Choosing the learning rate",
            "A fifth of the training patients are held out to select the rate and the step: as published by this "
            "concordance, and otherwise by their likelihood.",
        )
        figure = plot_training({label: history}, "concordance")
        render_chart(figure, history.to_frame, "learning-rates", context=context)
