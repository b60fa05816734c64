"""The interval of a pooled score, for a study and for predictions that the user brings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from voicedask.arrays import FloatArray
from voicedask.errors import InputError
from voicedask.evaluation.intervals import Interval, corrected_t_interval, fixed_intervals, refitted_intervals
from voicedask.evaluation.metrics import Metric, auc, ccc, mae, rmse
from voicedask.evaluation.splits import Splits, checked_labels, person_codes, person_strata
from voicedask.evaluation.validation import Model
from voicedask.settings.evaluation import Evaluation


class BootstrapAuc(NamedTuple):
    auc: float
    interval: Interval


def bootstrap_auc(
    y: ArrayLike, scores: ArrayLike, resamples: int = 2000, seed: int = 42, participants: ArrayLike | None = None
) -> BootstrapAuc:
    """Return the AUC of fixed `scores` for 0/1 labels `y`, both (case,), with its 95% percentile interval.

    People are resampled within class; `participants` says whose each case is, where people have several.
    Use it for a model that never saw these people. For out-of-fold scores it is too narrow: see `compare_with_chance`.

    >>> bootstrap_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).auc
    0.75
    """
    predicted = np.asarray(scores, np.float64)
    if predicted.ndim != 1 or not np.isfinite(predicted).all():
        raise InputError("scores must be one finite number per case, such as the probability of class 1.")
    labels = checked_labels(y, len(predicted))
    if len(np.unique(labels)) < 2:
        raise InputError("y has one class only, and an AUC needs two.")
    if resamples < 1:
        raise InputError(f"resamples must be at least 1, not {resamples}.")
    person = person_codes(participants, len(labels))
    strata = person_strata(labels, person, 1, regression=False)
    (interval,) = fixed_intervals([auc], labels, predicted, person, strata, resamples, seed)
    return BootstrapAuc(float(auc(labels, predicted)), interval)


def reported_metrics(regression: bool) -> dict[str, Metric]:
    """Return the scores of a task by their names in result.json."""
    return {"ccc": ccc, "mae": mae, "rmse": rmse} if regression else {"auc": auc}


def study_intervals(
    model: Model, X: FloatArray, y: FloatArray, splits: Splits, predictions: FloatArray, options: Evaluation
) -> dict[str, object]:
    """Return `<score>_interval` for each reported score, and `interval_method`: refitted, fixed or corrected t."""
    names, metrics = zip(*reported_metrics(model.regression).items(), strict=True)
    if not options.resamples:
        method = "corrected t"
        intervals = [corrected_t_interval(metric, y, splits, predictions) for metric in metrics]
    elif options.interval == "fixed" or options.holdout:  # The held-out people of an official split train nothing.
        method, blocks = "fixed", splits.resampling_blocks(model.regression)
        intervals = list(
            fixed_intervals(metrics, y, predictions, splits.person, blocks, options.resamples, options.seed)
        )
    else:
        method = "refitted"
        intervals = list(refitted_intervals(metrics, model, X, y, splits, predictions, options.resamples, options.seed))
    found = {f"{name}_interval": list(interval) for name, interval in zip(names, intervals, strict=True) if interval}
    return found | {"interval_method": method} if found else {}
