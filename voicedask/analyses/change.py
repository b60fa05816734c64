"""Whether a person's prediction follows their own score from visit to visit."""

from functools import partial

import numpy as np
import pandas as pd

from voicedask.arrays import FloatArray, IntArray
from voicedask.evaluation.replicates import relabelled_predictions, run_replicates
from voicedask.evaluation.result import Result
from voicedask.evaluation.significance import permutation_p
from voicedask.evaluation.splits import ALWAYS_TRAINS, Splits, reversed_cases
from voicedask.evaluation.validation import Model
from voicedask.settings.evaluation import Evaluation

FEWEST_PEOPLE = 5


def within_person_correlation(a: FloatArray, b: FloatArray, person: IntArray) -> FloatArray:
    """Return the correlation of `a` and `b` (run, case) about each person's own means; 0 where either never changes.

    This is the repeated-measures correlation. Cases where either is NaN are left out.
    """
    both = ~np.isnan(a + b)
    index = person + (person.max() + 1) * np.arange(len(a))[:, None]
    visits = np.maximum(np.bincount(index.ravel(), both.ravel()), 1)

    def deviations(values: FloatArray) -> FloatArray:
        means = np.bincount(index.ravel(), np.where(both, values, 0).ravel()) / visits
        return np.where(both, values - means[index], 0)

    a, b = deviations(a), deviations(b)
    lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
    return (a * b).sum(axis=1) / np.where(lengths > 1e-12, lengths, np.inf)


def _reversed_correlations(
    model: Model, X: FloatArray, y: FloatArray, scores: FloatArray, splits: Splits, seed: int, replicates: range
) -> FloatArray:
    donors = reversed_cases(splits.person, seed, replicates)
    predictions = relabelled_predictions(model, X, y, splits, donors)
    return within_person_correlation(predictions.mean(axis=1), scores[donors], splits.person)


def change_over_visits(
    model: Model, X: FloatArray, cases: pd.DataFrame, splits: Splits, predictions: FloatArray, options: Evaluation
) -> Result:
    """Return summary["change"]: people (whose score changes), correlation and p_value. Empty without repeated visits.

    The test reverses the order of a random half of the people's scores and refits. That keeps each person's level
    and the likeness of neighbouring visits, and breaks only the link between their voice's course and their score's.
    """
    if len(cases) == len(splits.strata):
        return Result()
    y = cases["label"].to_numpy(np.float64)
    scores = cases["score" if cases["score"].notna().all() else "label"].to_numpy(np.float64)
    scored = splits.folds[0] != ALWAYS_TRAINS
    people = int((pd.Series(scores[scored]).groupby(splits.person[scored]).nunique() > 1).sum())
    if people < FEWEST_PEOPLE:
        return Result(notes=[f"Change between visits was not analysed: the score changes in only {people} people."])
    correlation = float(within_person_correlation(predictions.mean(axis=0)[None], scores[None], splits.person)[0])
    change = {"people": people, "correlation": correlation}
    if options.permutations:
        job = partial(_reversed_correlations, model, X, y, scores, splits, options.seed)
        seconds = model.seconds(X, y, splits.person) * splits.repeats * splits.count
        null = run_replicates(job, options.permutations, "Reversed visits", seconds, splits.folds.size)
        change["p_value"] = permutation_p(correlation, null)
    return Result({"change": change})
