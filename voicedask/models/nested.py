"""The screener's outer cross-validation, as Dask tasks, and its refits for permutations and resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from dask import delayed

from voicedask.arrays import FloatArray, IntArray
from voicedask.evaluation.metrics import auc
from voicedask.evaluation.replicates import LONG_RUN, run_replicates
from voicedask.evaluation.splits import Splits, permuted_cases
from voicedask.evaluation.validation import Validation, mean_over_folds
from voicedask.models.screener import Fit, Inputs, Screener
from voicedask.runtime.tasks import parcel, replicate_blocks, run_tasks, say


class Experiment(NamedTuple):
    """Several models of one group of people, on the same splits."""

    screener: Screener
    splits: Splits
    models: dict[str, Inputs]


class FoldResult(NamedTuple):
    test: IntArray
    log_odds: FloatArray  # (model, test case)
    first: Fit  # of the first model only, since a forest is large


@dataclass(frozen=True)
class Outcome:
    """An experiment's held-out predictions by model, and its first model's fits, repeat by repeat."""

    validations: dict[str, Validation]
    fits: list[Fit]


def run_experiments(experiments: Sequence[Experiment]) -> list[Outcome]:
    """Cross-validate every model of every experiment, with blocks of outer folds as tasks."""
    tasks, total = [], 0.0
    for experiment in experiments:
        screener, splits, models = experiment
        count, seconds = splits.repeats * splits.count, len(models) * screener.seconds(next(iter(models.values())))
        sent = delayed(partial(_run_folds, experiment), traverse=False)  # one copy of the data, not one per block
        tasks += [sent(parcel(block)) for block in replicate_blocks(count, seconds)]
        total += count * seconds
    if total > LONG_RUN:
        say(f"The nested cross-validation will take roughly {max(total / 60, 1):,.0f} min of one core.")
    finished = (fold for block in run_tasks(tasks, "Nested cross-validation", total) for fold in block)
    return [
        _outcome(one, [next(finished) for _ in range(one.splits.repeats * one.splits.count)]) for one in experiments
    ]


def _run_folds(experiment: Experiment, numbers: range) -> list[FoldResult]:
    screener, splits, models = experiment
    results = []
    for number in numbers:
        repeat, fold = divmod(number, splits.count)
        held_out, taking_part = splits.folds[repeat] == fold, screener.taking_part(splits.folds[repeat], repeat)
        train, test = np.flatnonzero(~held_out & taking_part), np.flatnonzero(held_out & taking_part)
        fits, tested = screener.fit(train, list(models.values()), number), screener.X[test]
        results.append(FoldResult(test, np.array([fit.log_odds(tested) for fit in fits]), fits[0]))
    return results


def _outcome(experiment: Experiment, folds: list[FoldResult]) -> Outcome:
    from scipy.special import expit

    screener, splits, models = experiment
    predictions = np.full((len(models), *splits.folds.shape), np.nan)
    for number, fold in enumerate(folds):
        predictions[:, number // splits.count, fold.test] = expit(fold.log_odds)
    validations = {
        name: Validation(own, auc(screener.y, own, groups=splits.folds), auc(screener.y, own))
        for name, own in zip(models, predictions, strict=True)
    }
    return Outcome(validations, [fold.first for fold in folds])


def permuted_scores(screener: Screener, splits: Splits, inputs: Inputs, permutations: int) -> FloatArray:
    """Return the mean fold AUC of the whole protocol, refitted with labels and scores moved between people."""
    seconds = splits.repeats * splits.count * screener.seconds(inputs)
    job = partial(_permuted, screener, splits, inputs)
    return run_replicates(job, permutations, "Permutations", seconds, len(screener.y))


def _permuted(screener: Screener, splits: Splits, inputs: Inputs, replicates: range) -> FloatArray:
    scores = []
    for donors in permuted_cases(splits.person, splits.within_fixed_folds(), screener.seed, replicates):
        moved = replace(screener, y=screener.y[donors], score=screener.score[donors])
        experiment = Experiment(moved, replace(splits, folds=splits.folds[:, donors]), {"": inputs})
        outcome = _outcome(experiment, _run_folds(experiment, range(splits.repeats * splits.count)))
        scores.append(mean_over_folds(outcome.validations[""].fold_scores))
    return np.array(scores)


@dataclass(frozen=True)
class Resampled:
    """One model of a screener as an `evaluation.validation.Model`, for intervals. It keeps its own data."""

    screener: Screener
    inputs: Inputs
    regression: bool = False

    def out_of_fold(
        self, X: FloatArray, y: FloatArray, folds: IntArray, weights: FloatArray, person: IntArray
    ) -> FloatArray:
        out = np.full(y.shape, np.nan)
        for run in range(len(y)):
            for fold in range(folds.max() + 1):
                held_out = folds[run] == fold
                train = np.repeat(np.arange(len(person)), (weights[run] * ~held_out).astype(np.int64))
                out[run, held_out] = self.screener.fit(train, [self.inputs], fold)[0].log_odds(X[held_out])
        return out

    def seconds(self, X: FloatArray, y: FloatArray, person: IntArray) -> float:
        return self.screener.seconds(self.inputs)
