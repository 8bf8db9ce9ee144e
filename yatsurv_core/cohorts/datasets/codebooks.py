"""What each column of each built-in cohort means."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from yatsurv_core.cohorts.simulation import simulate_raw_table

from .sources import RawTable, load_deepsurv_table, load_scikit_survival_table


@dataclass(frozen=True)
class CodebookColumn:
    """A source column. ``levels`` maps its codes to names, reference level first; without them it is a number."""

    source: str | int
    name: str
    label: str
    levels: Mapping[str | int, str] | None = None
    leak: str = ""


@dataclass(frozen=True)
class Codebook:
    """A built-in cohort. Rows with a missing value in one of the ``required`` source columns are left out.

    ``causes`` is a source column, and the names of its values that are separate causes, the event first.
    """

    title: str
    description: str
    credit: str
    time_unit: str
    load: Callable[[], RawTable]
    columns: tuple[CodebookColumn, ...]
    required: tuple[str, ...] = ()
    causes: tuple[str, Mapping[str, str]] | None = None


def _enumerate_levels(*names: str) -> dict[str | int, str]:
    return dict(enumerate(names))


def _make_text_levels(*names: str) -> dict[str | int, str]:
    return {name: name for name in names}


_NO_YES = _enumerate_levels("no", "yes")
_VIA_DEEPSURV = "as prepared by Katzman et al. (2018) for DeepSurv (MIT licence)"
_VIA_SKSURV = "as distributed with scikit-survival"

_WHAS500 = Codebook(
    "WHAS500",
    "Death after admission for a heart attack, in the Worcester Heart Attack Study.",
    f"Hosmer, Lemeshow and May (2008), Applied Survival Analysis, {_VIA_SKSURV}.",
    "days",
    partial(load_scikit_survival_table, "load_whas500"),
    (
        CodebookColumn("age", "age", "Age (years)"),
        CodebookColumn("gender", "sex", "Sex", _enumerate_levels("male", "female")),
        CodebookColumn("bmi", "bmi", "Body mass index (kg/m²)"),
        CodebookColumn("hr", "heart_rate", "Heart rate (beats/min)"),
        CodebookColumn("sysbp", "systolic_pressure", "Systolic pressure (mmHg)"),
        CodebookColumn("diasbp", "diastolic_pressure", "Diastolic pressure (mmHg)"),
        CodebookColumn("cvd", "cardiovascular_disease", "Cardiovascular disease", _NO_YES),
        CodebookColumn("afb", "atrial_fibrillation", "Atrial fibrillation", _NO_YES),
        CodebookColumn("sho", "cardiogenic_shock", "Cardiogenic shock", _NO_YES),
        CodebookColumn("chf", "heart_failure", "Congestive heart failure", _NO_YES),
        CodebookColumn("av3", "heart_block", "Complete heart block", _NO_YES),
        CodebookColumn(
            "miord", "infarction_order", "Infarction order", _enumerate_levels("first", "recurrent")
        ),
        CodebookColumn(
            "mitype", "infarction_type", "Infarction type", _enumerate_levels("non-Q-wave", "Q-wave")
        ),
        CodebookColumn(
            "los",
            "los",
            "Length of stay (days)",
            leak="Length of stay is unknown at admission, and is the follow-up time of those who die in hospital.",
        ),
    ),
)

_FLCHAIN = Codebook(
    "FLCHAIN",
    "Death among residents of Olmsted County aged 50 or more, with serum free light chain assays.",
    f"Dispenzieri et al. (2012), Mayo Clinic Proceedings, {_VIA_SKSURV}.",
    "days",
    partial(load_scikit_survival_table, "load_flchain"),
    (
        CodebookColumn("age", "age", "Age (years)"),
        CodebookColumn("sex", "sex", "Sex", {"F": "female", "M": "male"}),
        CodebookColumn("sample.yr", "sample_year", "Year of the blood sample"),
        CodebookColumn("kappa", "kappa", "Kappa light chain (mg/dL)"),
        CodebookColumn("lambda", "lambda", "Lambda light chain (mg/dL)"),
        CodebookColumn("flc.grp", "light_chain_group", "Light chain group (1-10)"),
        CodebookColumn("creatinine", "creatinine", "Creatinine (mg/dL)"),
        CodebookColumn("mgus", "mgus", "Monoclonal gammopathy", _make_text_levels("no", "yes")),
        CodebookColumn(
            "chapter",
            "chapter",
            "Cause of death",
            levels={},
            leak="This is the cause of death, filled in only for those who died.",
        ),
    ),
    required=("creatinine",),
)

_GBSG2 = Codebook(
    "GBSG2",
    "Recurrence or death in node-positive breast cancer, in a German Breast Cancer Study Group trial.",
    f"Schumacher et al. (1994), Journal of Clinical Oncology 12:2086-2093, {_VIA_SKSURV}.",
    "days",
    partial(load_scikit_survival_table, "load_gbsg2"),
    (
        CodebookColumn("age", "age", "Age (years)"),
        CodebookColumn("menostat", "postmenopausal", "Postmenopausal", {"Pre": "no", "Post": "yes"}),
        CodebookColumn("horTh", "hormone_therapy", "Hormone therapy", _make_text_levels("no", "yes")),
        CodebookColumn("tsize", "tumour_diameter", "Tumour size (mm)"),
        CodebookColumn("tgrade", "tumour_grade", "Tumour grade", _make_text_levels("I", "II", "III")),
        CodebookColumn("pnodes", "positive_nodes", "Positive nodes"),
        CodebookColumn("progrec", "progesterone_receptor", "Progesterone receptor (fmol/mg)"),
        CodebookColumn("estrec", "oestrogen_receptor", "Oestrogen receptor (fmol/mg)"),
    ),
)

_VETERANS = Codebook(
    "Veterans",
    "Death in advanced lung cancer, in a Veterans' Administration trial of two chemotherapies.",
    f"Kalbfleisch and Prentice (2002), The Statistical Analysis of Failure Time Data, {_VIA_SKSURV}.",
    "days",
    partial(load_scikit_survival_table, "load_veterans_lung_cancer"),
    (
        CodebookColumn("Age_in_years", "age", "Age (years)"),
        CodebookColumn("Treatment", "treatment", "Treatment", _make_text_levels("standard", "test")),
        CodebookColumn(
            "Celltype",
            "cell_type",
            "Cell type",
            {"squamous": "squamous", "smallcell": "small cell", "adeno": "adeno", "large": "large cell"},
        ),
        CodebookColumn("Karnofsky_score", "karnofsky_score", "Karnofsky score"),
        CodebookColumn("Months_from_Diagnosis", "months_from_diagnosis", "Time from diagnosis (months)"),
        CodebookColumn("Prior_therapy", "prior_therapy", "Prior therapy", _make_text_levels("no", "yes")),
    ),
)

_METABRIC = Codebook(
    "METABRIC",
    "Death in breast cancer, with the expression of four genes. The genes' order in the file is inferred.",
    f"Curtis et al. (2012), Molecular Taxonomy of Breast Cancer International Consortium, {_VIA_DEEPSURV}.",
    "months",
    partial(load_deepsurv_table, "metabric"),
    (
        CodebookColumn(0, "EGFR", "EGFR (log expression)"),
        CodebookColumn(1, "PGR", "PGR (log expression)"),
        CodebookColumn(2, "ERBB2", "ERBB2 (log expression)"),
        CodebookColumn(3, "MKI67", "MKI67 (log expression)"),
        CodebookColumn(4, "hormone_therapy", "Hormone therapy", _NO_YES),
        CodebookColumn(5, "radiotherapy", "Radiotherapy", _NO_YES),
        CodebookColumn(6, "chemotherapy", "Chemotherapy", _NO_YES),
        CodebookColumn(7, "er_positive", "ER positive", _NO_YES),
        CodebookColumn(8, "age", "Age (years)"),
    ),
)

_SUPPORT = Codebook(
    "SUPPORT",
    "Death among seriously ill adults in hospital.",
    f"Knaus et al. (1995), the SUPPORT study, {_VIA_DEEPSURV}.",
    "days",
    partial(load_deepsurv_table, "support"),
    (
        CodebookColumn(0, "age", "Age (years)"),
        CodebookColumn(1, "sex", "Sex", _enumerate_levels("male", "female")),
        CodebookColumn(2, "comorbidities", "Comorbidities"),
        CodebookColumn(
            3, "race", "Race", {1: "white", 2: "black", 3: "hispanic", 4: "asian", 0: "other", 5: "unknown"}
        ),
        CodebookColumn(4, "diabetes", "Diabetes", _NO_YES),
        CodebookColumn(5, "dementia", "Dementia", _NO_YES),
        CodebookColumn(6, "cancer", "Cancer", {1: "no", 2: "yes", 0: "metastatic"}),
        CodebookColumn(7, "mean_pressure", "Mean blood pressure (mmHg)"),
        CodebookColumn(8, "heart_rate", "Heart rate (beats/min)"),
        CodebookColumn(9, "respiration_rate", "Respiration rate (breaths/min)"),
        CodebookColumn(10, "temperature", "Temperature (°C)"),
        CodebookColumn(11, "sodium", "Sodium (mEq/L)"),
        CodebookColumn(12, "white_cells", "White cells (1000/mm³)"),
        CodebookColumn(13, "creatinine", "Creatinine (mg/dL)"),
    ),
)


def _make_gbsg_codebook(title: str, source: str, credit: str, *splits: str) -> Codebook:
    return Codebook(
        title,
        f"Recurrence or death in node-positive breast cancer, in {source}.",
        f"{credit}, {_VIA_DEEPSURV}.",
        "months",
        partial(load_deepsurv_table, "gbsg", splits),
        (
            CodebookColumn(0, "hormone_therapy", "Hormone therapy", _NO_YES),
            CodebookColumn(
                1, "tumour_size", "Tumour size", _enumerate_levels("up to 20 mm", "20-50 mm", "over 50 mm")
            ),
            CodebookColumn(2, "postmenopausal", "Postmenopausal", _NO_YES),
            CodebookColumn(3, "age", "Age (years)"),
            CodebookColumn(4, "positive_nodes", "Positive nodes"),
            CodebookColumn(5, "progesterone_receptor", "Progesterone receptor (fmol/mg)"),
            CodebookColumn(6, "oestrogen_receptor", "Oestrogen receptor (fmol/mg)"),
        ),
    )


_SIMULATED = Codebook(
    "Simulated, non-linear",
    "Synthetic patients whose risk is far from linear. Censoring is informative, so curves from it are biased.",
    "The simulator of the R package FastSurvivalSVM.",
    "years",
    partial(simulate_raw_table, 300),
    (CodebookColumn("x1", "x1", "x1"), CodebookColumn("x2", "x2", "x2"), CodebookColumn("x3", "x3", "x3")),
)

CODEBOOKS = {
    "whas500": _WHAS500,
    "metabric": _METABRIC,
    "gbsg": _make_gbsg_codebook(
        "GBSG",
        "the Rotterdam tumour bank and a German Breast Cancer Study Group trial",
        "Foekens et al. (2000) and Schumacher et al. (1994)",
        "train",
        "test",
    ),
    "support": _SUPPORT,
    "flchain": _FLCHAIN,
    "flchain-causes": replace(
        _FLCHAIN,
        title="FLCHAIN, by cause of death",
        description="The same residents, with circulatory, cancer and other deaths as competing events.",
        causes=("chapter", {"Circulatory": "circulatory death", "Neoplasms": "cancer death"}),
    ),
    "gbsg2": _GBSG2,
    "veterans": _VETERANS,
    "gbsg-rotterdam": _make_gbsg_codebook(
        "GBSG, Rotterdam half", "the Rotterdam tumour bank", "Foekens et al. (2000)", "train"
    ),
    "gbsg-german": _make_gbsg_codebook(
        "GBSG, German half", "a German Breast Cancer Study Group trial", "Schumacher et al. (1994)", "test"
    ),
    "simulated": _SIMULATED,
}
