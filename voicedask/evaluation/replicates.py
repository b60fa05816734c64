"""Cross-validations repeated on permuted labels or resampled people, as blocks of replicates across workers."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from dask import delayed
from numpy.typing import ArrayLike

from voicedask.arrays import FloatArray, IntArray
from voicedask.evaluation.splits import Splits, permuted_cases
from voicedask.evaluation.validation import Model, headline_metric, mean_over_folds
from voicedask.runtime.tasks import replicate_blocks, run_tasks, say

BATCH_VALUES = 50_000  # Predictions held at once: enough to hide Python's overhead, few enough to stay in cache.
LONG_SECONDS = 60


def _run_block(job: Callable[[range], FloatArray], block: range, batch: int) -> FloatArray:
    return np.concatenate([job(block[start : start + batch]) for start in range(0, len(block), batch)])


def run_replicates(
    job: Callable[[range], FloatArray], count: int, label: str, seconds_each: float, values_each: int
) -> FloatArray:
    """Return `job(range(count))`, a row per replicate, computed in blocks. A long run is announced first."""
    if count * seconds_each > LONG_SECONDS:
        say(f"{label}: {count:,} replicates will take about {count * seconds_each / 60:,.0f} min of one core.")
    shared = delayed(job, traverse=False)  # One copy of the data in the graph, not one per block.
    batch = max(1, BATCH_VALUES // values_each)
    blocks = [delayed(_run_block)(shared, block, batch) for block in replicate_blocks(count, seconds_each)]
    return np.concatenate(run_tasks(blocks, label))


def relabelled_predictions(model: Model, X: FloatArray, y: FloatArray, splits: Splits, donors: IntArray) -> FloatArray:
    """Cross-validate with each case given the label of its donor (replicate, case). Return (replicate, repeat, case).

    A case takes its donor's folds too. So the folds stay stratified without being dealt again.
    """
    folds = splits.folds[:, donors].swapaxes(0, 1).reshape(-1, len(y))
    labels = np.repeat(y[donors], splits.repeats, axis=0)
    return model.out_of_fold(X, labels, folds, np.ones(labels.shape), splits.person).reshape(len(donors), -1, len(y))


def _permuted_scores(
    model: Model,
    tables: list[FloatArray],
    y: FloatArray,
    splits: Splits,
    blocks: IntArray,
    seed: int,
    replicates: range,
) -> FloatArray:
    donors = permuted_cases(splits.person, blocks, seed, replicates)
    score = partial(headline_metric(model), y[donors][:, None], groups=splits.folds[:, donors].swapaxes(0, 1))
    return np.stack(
        [mean_over_folds(score(relabelled_predictions(model, X, y, splits, donors))) for X in tables], axis=1
    )


def permutation_null(
    model: Model,
    tables: Sequence[ArrayLike],
    y: ArrayLike,
    splits: Splits,
    permutations: int = 1000,
    seed: int = 42,
    blocks: IntArray | None = None,
    label: str = "Permutations",
) -> FloatArray:
    """Return `Validation.mean` with labels moved between people, shape (permutation, table).

    All `tables` (case, feature) see the same permutations, so `null.max(axis=1)` is the null of the best of them.
    With `blocks` (person,), codes from 0, labels move only within a block. They never leave a site or official split.
    """
    values, labels = [np.asarray(X, np.float64) for X in tables], np.asarray(y, np.float64)
    if not permutations:
        return np.empty((0, len(values)))
    job = partial(_permuted_scores, model, values, labels, splits, splits.within_fixed_folds(blocks), seed)
    seconds = sum(model.seconds(X, labels, splits.person) for X in values) * splits.repeats * splits.count
    return run_replicates(job, permutations, label, seconds, splits.folds.size)
