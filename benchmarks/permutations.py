"""The permutation test beside scikit-learn's `permutation_test_score`, on one core, with simulated features."""

import argparse
from functools import partial

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_time, row
from voicedask.evaluation.replicates import permutation_null
from voicedask.evaluation.splits import split_people
from voicedask.evaluation.validation import cross_validate
from voicedask.models.linear import LinearModel
from voicedask.models.ridge import ALPHAS, INNER_FOLDS


def pipeline(score, model):
    return make_pipeline(StandardScaler(), SelectKBest(score, k=15), model)


PEERS = {
    "LogisticRegression": pipeline(f_classif, LogisticRegression()),
    "GridSearchCV of Ridge": GridSearchCV(pipeline(f_regression, Ridge()), {"ridge__alpha": ALPHAS}, cv=INNER_FOLDS),
    # Not our model: it tunes in closed form on features that were selected once, where we select in each inner fold.
    "RidgeCV": pipeline(f_regression, RidgeCV(ALPHAS)),
}
# People, features, peer, permutations, and those that the peer runs: its time is scaled, as each costs it the same.
CASES = [
    (142, 74, "LogisticRegression", 1000, 1000, 150),
    (142, 74, "GridSearchCV of Ridge", 1000, 20, 150),
    (142, 74, "RidgeCV", 1000, 200, ""),
    (142, 6000, "LogisticRegression", 1000, 50, ""),
    (20_000, 74, "LogisticRegression", 100, 10, ""),
]


def ours(X, y, regression, permutations):
    model, splits = LinearModel(regression), split_people(y, repeats=1, regression=regression)
    return cross_validate(model, X, y, splits).mean, permutation_null(model, [X], y, splits, permutations)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the peer's permutations, for a quick run")
    share = parser.parse_args().share
    rng = np.random.default_rng(0)
    for people, features, peer, permutations, timed, target in CASES:
        regression, timed = "Ridge" in peer, max(1, round(share * timed))
        X, score = rng.normal(size=(people, features)), rng.normal(size=people)
        X[:, :8] += 0.2 * score[:, None]
        y, scoring = (score, "r2") if regression else ((score > 0.5).astype(int), "roc_auc")
        theirs = partial(permutation_test_score, PEERS[peer], X, y, cv=5, n_permutations=timed, scoring=scoring)
        with threadpool_limits(1):
            ours(X, y, regression, 1)
            our_seconds = best_time(partial(ours, X, y, regression, permutations))
            peer_seconds = best_time(theirs, 1) * (permutations + 1) / (timed + 1)
        work = f"{permutations:,} permutations, {people:,} x {features:,}, {'ridge' if regression else 'logistic'}"
        scaled = f", scaled from {timed}" if timed < permutations else ""
        row(work, f"scikit-learn's {peer}{scaled}", peer_seconds, our_seconds, target)


if __name__ == "__main__":
    main()
