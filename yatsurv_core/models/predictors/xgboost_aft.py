"""Train XGBoost's ``survival:aft`` objective, which its scikit-learn interface cannot. Importing this needs XGBoost."""

from typing import Any, Self

import numpy as np
import xgboost


class AftRegressor(xgboost.XGBRegressor):
    """An ``XGBRegressor`` whose labels are times, negative if censored, as under ``survival:cox``."""

    @classmethod
    def from_estimator(cls, estimator: xgboost.XGBModel) -> Self:
        """Return an unfitted model with the hyperparameters of ``estimator``."""
        parameters = estimator.get_params() | estimator.get_xgb_params()
        parameters["n_estimators"] = estimator.get_num_boosting_rounds()
        return cls(**parameters)

    def fit(self, X: Any, y: np.ndarray) -> Self:
        times = np.abs(y)
        matrix = xgboost.DMatrix(
            X,
            label=y,
            label_lower_bound=times,
            label_upper_bound=np.where(y > 0, times, np.inf),
            missing=self.missing,
            nthread=self.n_jobs,
            feature_types=self.feature_types,
            feature_weights=self.feature_weights,
            enable_categorical=self.enable_categorical,
        )
        booster = xgboost.train(
            self.get_xgb_params(),
            matrix,
            self.get_num_boosting_rounds(),
            early_stopping_rounds=self.early_stopping_rounds,
            callbacks=self.callbacks,
        )
        self.load_model(booster.save_raw())
        return self
