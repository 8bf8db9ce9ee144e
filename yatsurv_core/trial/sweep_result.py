"""The result of a parameter sweep."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from yatsurv_core.metrics import NO_PAIRS_REASON

from .splits import TEST_FRACTION

SEEDINGS = {"kmeans": "K-means", "random": "Random patients"}
COLUMNS = ("prototypes", "concordance", "integrated_brier", "selectivity", "cancellation")

# Less than this in concordance changes no decision, and is about what another seed gives.
_CONCORDANCE_TOLERANCE = 0.005
_PAIRED_METRICS = ["concordance", "integrated_brier"]


@dataclass(frozen=True)
class Setting:
    """Arguments of ``YatSurvival``."""

    recipe: str = "default"
    n_prototypes: int = 24
    seeding: str = "kmeans"
    locality: float = 0.0


_SETTING_FIELDS = [field.name for field in fields(Setting)]


@dataclass(frozen=True, eq=False)
class Sweep:
    """Held-out ``COLUMNS`` by (setting, split). ``prototypes`` is the number used, which may be below that asked."""

    settings: tuple[Setting, ...]
    splits: int
    points: Mapping[tuple[Setting, int], Mapping[str, float]]
    failures: Mapping[tuple[Setting, int], str]

    @property
    def finished(self) -> list[Setting]:
        """The settings that have been tried on every split."""
        finished_keys = self.points.keys() | self.failures.keys()
        return [
            setting
            for setting in self.settings
            if all((setting, split) in finished_keys for split in range(self.splits))
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return one row per finished fit."""
        return self._make_frame(self.settings)

    def summary(self) -> pd.DataFrame:
        """Return each finished setting's means over the splits, with ``_sd``, ``_min`` and ``_max`` columns.

        Returns
        -------
        DataFrame
            A row per setting.
        """
        groups = self._make_frame(tuple(self.finished)).groupby(_SETTING_FIELDS, sort=False)[list(COLUMNS)]
        statistics = {"_sd": groups.std(), "_min": groups.min(), "_max": groups.max()}
        tables = [table.add_suffix(suffix) for suffix, table in statistics.items()]
        return pd.concat([groups.size().rename("splits"), groups.mean(), *tables], axis=1).reset_index()

    def paired(self) -> pd.DataFrame:
        """Return a row per fit of each finished setting, with ``_gap`` columns: its score minus the best setting's.

        The best has the highest mean concordance. ``size`` is the largest number of prototypes that a setting used, and
        settings that were capped to the same fits appear once, with all their values of K in ``requested``.

        Returns
        -------
        DataFrame
        """
        frame = self._find_equal_fits()
        frame = frame[frame["n_prototypes"] == frame.pop("smallest_request")]
        means = frame.pop("mean")
        best = frame[means == means.max()].drop_duplicates("split").set_index("split")
        differences = {
            f"{name}_gap": frame[name] - frame["split"].map(best[name]) for name in _PAIRED_METRICS
        }
        return frame.assign(**differences)

    def comparison(self) -> pd.DataFrame:
        """Return the means of ``paired``, with a 95% interval for the paired difference in concordance.

        Splits share patients, so the interval has Nadeau and Bengio's (2003) correction.

        Returns
        -------
        DataFrame
            A row per setting. ``low`` and ``high`` bound ``concordance_gap``.
        """
        groups = self.paired().groupby([*_SETTING_FIELDS, "requested", "size"], sort=False)
        means = groups[[*_PAIRED_METRICS, *(f"{name}_gap" for name in _PAIRED_METRICS)]].mean()
        differences = means["concordance_gap"]
        count = groups.size()
        error = groups["concordance_gap"].std() * np.sqrt(1 / count + TEST_FRACTION / (1 - TEST_FRACTION))
        margin = stdtrit(count - 1, 0.975) * error
        table = means.assign(low=differences - margin, high=differences + margin).reset_index()
        return table.rename(columns={"size": "prototypes"})

    def verdict(self) -> str:
        """Describe the best number of prototypes, and the smallest that does as well."""
        finished_count = len(self.finished)
        if finished_count < len(self.settings):
            return f"The settings are still being fitted: {finished_count} of {len(self.settings)} are done."
        means = self.comparison()
        if means.empty:
            return f"No setting could be scored. {next(iter(self.failures.values()), NO_PAIRS_REASON)}"
        concordance = means["concordance"]
        if len(means) == 1:
            opening = "With one setting" if len(self.settings) == 1 else "With only one distinct set of fits"
            return f"{opening}, mean concordance is {concordance.min():.3f}. There is nothing to compare it with."
        scope = f"{len(means)} settings"
        if self.describe_merged_settings():
            scope = f"the {len(means)} distinct results of {len(self.settings)} settings"
        best = means.loc[concordance.idxmax()]
        return (
            f"Over {scope}, mean concordance runs from {concordance.min():.3f} to {concordance.max():.3f}, and "
            f"the best is {_format_setting(best, means)}. {_describe_smallest_setting(best, means)}"
        )

    def describe_frontier(self) -> str:
        """Describe the change in selectivity and concordance from the lowest locality to the highest."""
        summary = self.summary().query("recipe == 'default'").sort_values("locality")
        if len(summary) < 2:
            return ""
        first = summary.iloc[0]
        last = summary.iloc[-1]
        if summary["selectivity"].isna().all():
            return "Selectivity needs three held-out patients nearest to a prototype, and this cohort has too few."
        return (
            f"From locality {first['locality']:g} to {last['locality']:g}, selectivity goes from "
            f"{first['selectivity']:.1f} to {last['selectivity']:.1f} and concordance from "
            f"{first['concordance']:.3f} to {last['concordance']:.3f}."
        )

    def remarks(self) -> list[str]:
        """Return warnings on failures, on fits with fewer prototypes than requested, and on merged settings."""
        reasons = pd.Series(list(self.failures.values()), dtype=object).value_counts()
        warnings = [f"{count} of the fits failed. {reason}" for reason, count in reasons.items()]
        used_counts = (
            self.to_frame().query("prototypes < n_prototypes").groupby("n_prototypes")["prototypes"].min()
        )
        if len(used_counts):
            examples = ", ".join(f"{used:.0f} of {requested}" for requested, used in used_counts.items())
            warnings.append(
                f"Some fits had no use, or too few patients, for all their prototypes: as few as {examples}."
            )
        return warnings + self.describe_merged_settings()

    def describe_merged_settings(self) -> list[str]:
        """Return a sentence for each group of settings that gave the same fits, and so appear once."""
        fits = self._find_equal_fits()
        merged = fits[fits["n_prototypes"] > fits["smallest_request"]]
        return [
            f"Asking for {requested} prototypes gave the same fits, with at most {size} kept, when seeded by "
            f"{SEEDINGS[seeding].lower()}. They are shown as one setting."
            for seeding, requested, size in merged[["seeding", "requested", "size"]]
            .drop_duplicates()
            .to_numpy()
        ]

    def _find_equal_fits(self) -> pd.DataFrame:
        """Return the scored fits, each with the ``requested`` values of K that gave the same size and mean."""
        frame = self._make_frame(tuple(self.finished)).dropna(subset="concordance")
        frame["size"] = frame.groupby(_SETTING_FIELDS)["prototypes"].transform("max").astype(int)
        frame["mean"] = frame.groupby(_SETTING_FIELDS)["concordance"].transform("mean")
        requests = frame.groupby(["recipe", "seeding", "locality", "size", "mean"])["n_prototypes"]
        frame["requested"] = requests.transform(lambda sizes: ", ".join(map(str, sorted(set(sizes)))))
        frame["smallest_request"] = requests.transform("min")
        return frame

    def _make_frame(self, settings: tuple[Setting, ...]) -> pd.DataFrame:
        rows = [
            {**vars(setting), "split": split, **self.points[setting, split]}
            for setting in settings
            for split in range(self.splits)
            if (setting, split) in self.points
        ]
        return pd.DataFrame(rows, columns=[*_SETTING_FIELDS, "split", *COLUMNS]).astype(
            dict.fromkeys(COLUMNS, float)
        )


def _format_setting(row: pd.Series, means: pd.DataFrame) -> str:
    """Name one ``row`` of ``means``, which is a sweep's ``comparison``."""
    name = f"K = {row['prototypes']}"
    if row["prototypes"] < row["n_prototypes"]:
        name += f" (of {row['requested']} asked for)"
    if means["seeding"].nunique() > 1:
        name += f" seeded by {SEEDINGS[row['seeding']].lower()}"
    return name


def _describe_smallest_setting(best: pd.Series, means: pd.DataFrame) -> str:
    candidates = means[means["concordance_gap"] >= -_CONCORDANCE_TOLERANCE]
    smallest = candidates.sort_values(["prototypes", "concordance"], ascending=[True, False]).iloc[0]
    if smallest["prototypes"] < best["prototypes"]:
        return (
            f"The smallest within {_CONCORDANCE_TOLERANCE} of it is {_format_setting(smallest, means)}, "
            f"at {smallest['concordance']:.3f}."
        )
    if means["prototypes"].min() < best["prototypes"]:
        return f"No smaller K is within {_CONCORDANCE_TOLERANCE} of it."
    return "That is also the smallest tried."
