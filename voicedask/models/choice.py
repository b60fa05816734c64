"""The model that a study asks for, and its fit on everyone.

The search is imported where it is used: scikit-learn and dask-ml take seconds to load, and the default needs neither.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from voicedask.arrays import FloatArray, IntArray
from voicedask.models.linear import LinearModel
from voicedask.models.saved import SavedModel, estimator_model, linear_model
from voicedask.settings.study import Study

if TYPE_CHECKING:
    from voicedask.corpus.cohort import Cohort


@dataclass(frozen=True)
class TunedModel:
    """A named classifier or a scikit-learn estimator, tuned by a grid search inside each training fold."""

    classifier: Any
    seed: int
    regression: bool = False

    @property
    def name(self) -> str:
        estimator = self.classifier[0] if isinstance(self.classifier, tuple) else self.classifier
        return estimator if isinstance(estimator, str) else type(estimator).__name__

    def out_of_fold(
        self, X: FloatArray, y: FloatArray, folds: IntArray, weights: FloatArray, person: IntArray
    ) -> FloatArray:
        """Return probabilities, shape (run, case); see `evaluation.validation.Model`."""
        from voicedask.models.search import search_predictions

        out = np.full(y.shape, np.nan)
        for run in range(len(y)):
            held_out = folds[run] == np.arange(folds.max() + 1)[:, None]
            predicted = search_predictions(self.classifier, X, y[run], person, weights[run] * ~held_out, self.seed)
            fold, case = np.nonzero(held_out)
            out[run, case] = predicted[fold, case]
        return out

    def seconds(self, X: FloatArray, y: FloatArray, person: IntArray) -> float:
        """Return roughly how long one search takes on one core."""
        from voicedask.models.search import search_seconds

        return search_seconds(self.classifier, X, y, person)


def study_model(study: Study, estimator: Any = None) -> LinearModel | TunedModel:
    """Return the model of `--task` and `--classifier`, or of a scikit-learn classifier given in their place."""
    options = study.evaluation
    if estimator is None and options.classifier == "logistic":
        return LinearModel(options.regression, options.select)
    return TunedModel(options.classifier if estimator is None else estimator, options.seed)


def fit_on_everyone(
    model: LinearModel | TunedModel, values: pd.DataFrame, person: IntArray, cohort: "Cohort", study: Study
) -> SavedModel:
    """Return `model` fitted on all of `values` (case, feature), in the form that `predict` applies to new people."""
    X, y = values.to_numpy(np.float64), np.asarray(cohort.y, np.float64)
    if isinstance(model, TunedModel):
        from voicedask.models.search import fit_search

        return estimator_model(values, cohort, study, fit_search(model.classifier, X, y, person, model.seed), y.mean())
    fit = model.fit(X, y, person)
    weights, fill = np.zeros((2, X.shape[1]))
    weights[fit.columns], fill[fit.columns] = fit.coefficients / fit.deviations, fit.means
    intercept = fit.intercept - float(weights @ fill)
    return linear_model(values, cohort, study, weights=weights, intercept=intercept, fill=fill, threshold=y.mean())
