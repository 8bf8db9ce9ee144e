"""Loading and downloading the raw tables of the built-in cohorts."""

import os
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from yatsurv_core.exceptions import InputError
from yatsurv_core.runtime import get_cache_directory, resolve_path
from yatsurv_core.survival import Outcome

RawTable = tuple[pd.DataFrame, np.ndarray, np.ndarray]
"""Covariates as the source codes them, times and events."""

_DEEPSURV_URL = (
    "https://raw.githubusercontent.com/jaredleekatzman/DeepSurv/"
    "41eed003e5b892c81e7855e400861fa7a2d9da4f/experiments/data"
)
# pooch sleeps 1 s and then 2 s, so an offline computer gets its error after 3 s.
_MAX_RETRIES = 2
_DEEPSURV_FILES = {
    "metabric": (
        "metabric_IHC4_clinical_train_test.h5",
        "e959131973c906c7e8b1e662c81160914768156a6da145a9bfed9b9ee8bf3e72",
    ),
    "gbsg": (
        "gbsg_cancer_train_test.h5",
        "bd455f4395322a8b23040c15cedbef00ad51a447d02c95f1f1d686a6b196484b",
    ),
    "support": (
        "support_train_test.h5",
        "e398f49930e4efc4ecd675a72ac547f0d1ae25ccf13f6a1024cded12ea88a83e",
    ),
}


def load_scikit_survival_table(loader: str) -> RawTable:
    """Load a data set that ships with scikit-survival."""
    from sksurv import datasets

    table, y = getattr(datasets, loader)()
    outcome = Outcome.of(y)
    return table, outcome.time, outcome.event


def load_deepsurv_table(name: str, splits: tuple[str, ...] = ("train", "test")) -> RawTable:
    """Load a data set from the DeepSurv repository, with columns numbered from 0 and ``splits`` stacked."""
    with h5py.File(_fetch_file(name)) as file:
        covariates, time, event = (np.concatenate([file[split][key] for split in splits]) for key in "xte")
    return pd.DataFrame(covariates.astype(np.float64)), time.astype(np.float64), event.astype(bool)


def _fetch_file(name: str) -> Path:
    import pooch

    filename, checksum = _DEEPSURV_FILES[name]
    url = f"{_DEEPSURV_URL}/{name}/{filename}"
    data_directory = os.environ.get("YATSURV_DATA")
    if data_directory and (local_path := resolve_path(data_directory) / filename).is_file():
        if pooch.file_hash(str(local_path)) != checksum:
            raise InputError(f"{local_path} is damaged: its checksum is wrong. Replace it with {url}")
        return local_path
    download_directory = get_cache_directory() / "data"
    with suppress(OSError):
        download_directory.mkdir(parents=True, exist_ok=True)
    if not (os.access(download_directory, os.W_OK) or os.access(download_directory / filename, os.R_OK)):
        raise InputError(
            f"The {name} cohort must be downloaded, and {download_directory} cannot be written. "
            "Name a writable directory in YATSURV_CACHE."
        )
    registry = {filename: f"sha256:{checksum}"}
    repository = pooch.Pooch(
        download_directory, f"{_DEEPSURV_URL}/{name}/", registry, retry_if_failed=_MAX_RETRIES
    )
    try:
        return Path(repository.fetch(filename, downloader=pooch.HTTPDownloader(timeout=15)))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The {name} cohort could not be downloaded. Fetch {url} on another computer and put {filename} "
            f"in {data_directory or download_directory}, or in any directory that you name in YATSURV_DATA."
        ) from error
