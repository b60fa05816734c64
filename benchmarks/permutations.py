"""The permutation test beside scikit-learn's `permutation_test_score`, on one core, with simulated features."""

import argparse
from functools import partial

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_time, row
from voicedask.evaluation.replicates import permutation_null
from voicedask.evaluation.splits import split_people
from voicedask.evaluation.validation import cross_validate
from voicedask.models.linear import LinearModel
from voicedask.models.ridge import ALPHAS

# People, features, regression, permutations, target.
CASES = [
    (142, 74, False, 1000, 150),
    (142, 74, True, 1000, 150),
    (142, 6000, False, 50, ""),
    (20_000, 74, False, 10, ""),
]


def ours(X, y, regression, permutations):
    model, splits = LinearModel(regression), split_people(y, repeats=1, regression=regression)
    return cross_validate(model, X, y, splits).mean, permutation_null(model, [X], y, splits, permutations)


def peer(X, y, regression, permutations):
    # RidgeCV tunes in closed form, after the selection: far less work than our inner folds, which select again.
    score, final = (f_regression, RidgeCV(ALPHAS)) if regression else (f_classif, LogisticRegression())
    pipeline = make_pipeline(StandardScaler(), SelectKBest(score, k=15), final)
    folds = list(split_people(y, repeats=1, regression=True).pairs()) if regression else 5
    scoring = "r2" if regression else "roc_auc"
    return permutation_test_score(pipeline, X, y, cv=folds, n_permutations=permutations, scoring=scoring)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of each case's permutations, for a quick run")
    share = parser.parse_args().share
    rng = np.random.default_rng(0)
    for people, features, regression, permutations, target in CASES:
        X, y = rng.normal(size=(people, features)), rng.normal(size=people)
        X[:, :8] += 0.2 * y[:, None]
        work = X, y if regression else (y > 0.5).astype(int), regression, max(1, round(share * permutations))
        with threadpool_limits(1):
            ours(*work[:3], 1)
            seconds = best_time(partial(peer, *work), 1), best_time(partial(ours, *work))
        task = "ridge" if regression else "logistic"
        row(f"{work[3]:,} permutations, {people:,} x {features:,}, {task}", "scikit-learn", *seconds, target)


if __name__ == "__main__":
    main()
