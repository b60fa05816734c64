"""Models that were scored on the same splits: their shared null, and their paired differences."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from voicedask.arrays import FloatArray, IntArray
from voicedask.evaluation.intervals import fixed_intervals
from voicedask.evaluation.metrics import Metric, auc, ccc
from voicedask.evaluation.replicates import permutation_null
from voicedask.evaluation.significance import corrected_error
from voicedask.evaluation.splits import ALWAYS_TRAINS, Splits
from voicedask.evaluation.validation import FixedPredictions, Model, Validation, cross_validate
from voicedask.settings.evaluation import Evaluation


def family_null(
    model: Model,
    tables: Sequence[ArrayLike],
    y: FloatArray,
    splits: Splits,
    permutations: int,
    seed: int,
    blocks: IntArray | None = None,
    label: str = "Permutations",
) -> FloatArray:
    """Return `permutation_null`, but without refits for an official split, whose model never saw those it scores."""
    draws = y, splits, permutations, seed, blocks, label
    if not permutations or ALWAYS_TRAINS not in splits.folds:
        return permutation_null(model, tables, *draws)
    fixed = (FixedPredictions(cross_validate(model, X, y, splits).predictions[0], model.regression) for X in tables)
    return np.hstack([permutation_null(one, tables[:1], *draws) for one in fixed])


def paired_differences(
    pairs: Sequence[tuple[Validation, Validation]], y: FloatArray, splits: Splits, options: Evaluation
) -> pd.DataFrame:
    """Return a row per pair: the first's mean score less the second's, its 95% interval, and a two-sided p.

    The interval is the corrected t of the folds' differences. An official split has one fold, so there it comes from
    resampling the held-out people, and there is no p. `p_corrected` is Holm's, over all the pairs.
    """
    rows = np.array([_corrected_t(a.fold_scores - b.fold_scores, splits) for a, b in pairs]).reshape(-1, 4)
    table = pd.DataFrame(rows, columns=["difference", "low", "high", "p_value"])
    if pairs and options.holdout and options.resamples:
        predictions = np.concatenate([one.predictions for pair in pairs for one in pair])
        metrics = [partial(_difference, ccc if options.regression else auc, 2 * k) for k in range(len(pairs))]
        blocks = splits.resampling_blocks(options.regression)
        bounds = fixed_intervals(metrics, y, predictions, splits.person, blocks, options.resamples, options.seed)
        table[["low", "high"]] = bounds
    return table.assign(p_corrected=holm(table["p_value"].to_numpy()))


def holm(p_values: FloatArray) -> FloatArray:
    """Return p-values adjusted so that the chance of any false finding stays at their level. NaN stays NaN."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def _corrected_t(differences: FloatArray, splits: Splits) -> tuple[float, float, float, float]:
    from scipy.special import stdtr, stdtrit

    differences = differences[np.isfinite(differences)]
    mean, error, freedom = differences.mean(), corrected_error(differences, splits.test_to_train), len(differences) - 1
    reach = stdtrit(freedom, 0.975) * error
    return mean, mean - reach, mean + reach, 2 * stdtr(freedom, -abs(mean / error))


def _difference(metric: Metric, row: int, y: FloatArray, predictions: FloatArray, weights: FloatArray) -> FloatArray:
    return metric(y, predictions[[row]], weights) - metric(y, predictions[[row + 1]], weights)
