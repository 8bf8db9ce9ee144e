"""The stored test files, read as they are or under random column names."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.cohorts.tables import make_upload
from yatsurv_core import read_cohort

FILES = Path(__file__).parent / "files"


class RandomizedFile:
    """A stored text file with sampled and permuted rows, and random column names. Seed 0 changes nothing.

    The columns in ``fixed_names`` keep their names.
    """

    def __init__(self, name, seed, fixed_names=()):
        table = pd.read_csv(FILES / name, sep=None, engine="python", dtype=str, keep_default_na=False)
        generator = np.random.default_rng(seed)
        self.names = {column: column for column in table}
        if seed:
            letters = {column: "".join(generator.choice(list("bghjkmqvz"), 6)) for column in table}
            self.names |= {column: letters[column] for column in table if column not in fixed_names}
            table = table.sample(frac=0.9, random_state=seed)[generator.permutation(table.columns)]
        self.content = table.rename(columns=self.names).to_csv(index=False, sep="\t|;"[seed % 3])

    def read_cohort(self, time="days", event="died", covariates=None, **options):
        """Read the file. All arguments but ``covariates`` take the original column names."""
        options |= {"time": time, "event": event}
        renamed = {key: [self.names[name] for name in np.atleast_1d(value)] for key, value in options.items()}
        return read_cohort(make_upload(self.content), covariates=covariates, **renamed)

    def get_original_names(self, columns):
        return {name for name, new_name in self.names.items() if new_name in columns}
