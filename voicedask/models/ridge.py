"""Ridge regression, with its penalty chosen by an inner cross-validation that repeats the selection of features."""

import numpy as np

from voicedask.arrays import FloatArray, IntArray, kernel
from voicedask.models.algebra import combine, factorise, gram, project, solve
from voicedask.models.selection import SIMD, design_matrix, fold_sums, select_features, split_rows, take

ALPHAS = (1.0, 10.0, 100.0, 1e3, 1e4, 1e5)
INNER_FOLDS = 3


@kernel
def ridge_path(design: FloatArray, y: FloatArray, weights: FloatArray, alphas: FloatArray) -> FloatArray:
    """Return the coefficients for each penalty, shape (alpha, 1 + feature). `design` is as for `logistic.newton`."""
    size = len(design)
    matrix, factor = np.empty((size, size)), np.empty((size, size))
    weighted, right, path = np.empty(len(y)), np.empty(size), np.empty((len(alphas), size))
    for i in range(len(y)):
        weighted[i] = weights[i] * y[i]
    gram(design, weights, matrix)
    project(design, weighted, right)
    for k in range(len(alphas)):
        factorise(matrix, alphas[k], factor)
        solve(factor, right, path[k])
    return path


@kernel
def _inner_folds(train: IntArray, person: IntArray, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    """Deal the training people into folds in turn. Return each case's fold, and weights that are 0 outside `train`."""
    fold_of_person = np.full(len(person), -1)
    folds, kept, dealt = np.zeros(len(person), np.int64), np.zeros(len(person)), 0
    for i in train:
        if fold_of_person[person[i]] < 0:
            fold_of_person[person[i]] = dealt % INNER_FOLDS
            dealt += 1
        folds[i], kept[i] = fold_of_person[person[i]], weights[i]
    return folds, kept


@kernel(fastmath=SIMD)
def best_penalty(
    X: FloatArray, y: FloatArray, weights: FloatArray, person: IntArray, train: IntArray, keep: int, alphas: FloatArray
) -> int:
    """Return the index of the penalty with the least squared error on held-out people among the cases `train`."""
    folds, kept = _inner_folds(train, person, weights)
    sums = fold_sums(X, y, kept, folds, INNER_FOLDS)
    errors = np.zeros(len(alphas))
    for fold in range(INNER_FOLDS):
        fitted, scored = split_rows(folds, kept, fold)
        fitted_weights = take(kept, fitted)
        columns, means, deviations = select_features(sums, fold, fitted_weights.sum(), keep)
        path = ridge_path(design_matrix(X, fitted, columns, means, deviations), take(y, fitted), fitted_weights, alphas)
        design = design_matrix(X, scored, columns, means, deviations)
        actual, weight, predicted = take(y, scored), take(kept, scored), np.empty(len(scored))
        for k in range(len(alphas)):
            combine(design, path[k], predicted)
            error = 0.0
            for i in range(len(scored)):
                error += weight[i] * (predicted[i] - actual[i]) ** 2
            errors[k] += error
    return int(np.argmin(errors))
