"""Imputation, scaling and univariate selection inside a training fold, from sums taken once per fold.

Equal to scikit-learn's `SimpleImputer()`, `StandardScaler()` and `SelectKBest()`: both the ANOVA F of two classes
and the F of a regression rise with the squared correlation of feature and target, so one ranking serves both.
"""

import numpy as np

from voicedask.arrays import FloatArray, IntArray, kernel

# Reordered sums may use SIMD. NaN and infinity keep their meaning, which plain `fastmath=True` would not promise.
SIMD = {"reassoc", "contract", "nsz", "arcp"}
# Rows of a fold's sums, each over the cases where the feature is present.
WEIGHT, X_SUM, X_SQUARES, Y_SUM, XY_SUM = range(5)
ROWS_IN_CACHE = 256
CONSTANT = 1e-13  # A variance below this share of the mean square is rounding error.


def centre(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `X` less one middling value per column, with NaN for anything not finite, and those values.

    No model depends on this shift. It only keeps sums of squares exact for a column such as 1e9 + noise.
    """
    values = np.array(X, np.float64, order="C")
    values[~np.isfinite(values)] = np.nan
    sample = np.sort(values[:: max(1, len(values) // 64)], axis=0)
    origin = sample[np.isfinite(sample).sum(axis=0) // 2, np.arange(values.shape[1])]
    origin = np.nan_to_num(np.where(np.isnan(origin), np.fmin.reduce(values, axis=0), origin))
    values -= origin
    return values, origin


@kernel(fastmath=SIMD)
def fold_sums(X: FloatArray, y: FloatArray, weights: FloatArray, folds: IntArray, count: int) -> FloatArray:
    """Return each fold's sums, shape (count + 1, 5, feature). The last holds the cases that always train."""
    sums = np.zeros((count + 1, 5, X.shape[1]))
    waiting, held = np.empty((count + 1, 4), np.int64), np.zeros(count + 1, np.int64)
    for i in range(len(X)):
        if weights[i] > 0:
            fold = folds[i]
            waiting[fold, held[fold]] = i
            held[fold] = (held[fold] + 1) % 4
            if held[fold] == 0:
                _add_cases(X, y, weights, waiting[fold], 4, sums[fold])
    for fold in range(count + 1):
        if held[fold]:
            _add_cases(X, y, weights, waiting[fold], held[fold], sums[fold])
    return sums


@kernel(fastmath=SIMD)
def _add_cases(
    X: FloatArray, y: FloatArray, weights: FloatArray, cases: IntArray, count: int, sums: FloatArray
) -> None:
    """Add up to four cases to one fold's sums. One at a time, storing the sums would take most of the time."""
    a, b, c, d = cases[0], cases[min(1, count - 1)], cases[min(2, count - 1)], cases[count - 1]
    own = weights[a], weights[b] * (count > 1), weights[c] * (count > 2), weights[d] * (count > 3)
    labels = y[a], y[b], y[c], y[d]
    for j in range(X.shape[1]):
        values = X[a, j], X[b, j], X[c, j], X[d, j]
        weight = x_sum = x_squares = y_sum = xy_sum = 0.0
        for k in range(4):
            present = values[k] == values[k]
            w = own[k] if present else 0.0
            x = values[k] if present else 0.0
            weight += w
            x_sum += w * x
            x_squares += w * x * x
            y_sum += w * labels[k]
            xy_sum += w * x * labels[k]
        sums[WEIGHT, j] += weight
        sums[X_SUM, j] += x_sum
        sums[X_SQUARES, j] += x_squares
        sums[Y_SUM, j] += y_sum
        sums[XY_SUM, j] += xy_sum


@kernel(fastmath=SIMD)
def add_others(sums: FloatArray, held_out: int) -> FloatArray:
    """Return the total of `sums` (fold, row, feature) without fold `held_out`.

    Adding the others, not subtracting this one, keeps a held-out outlier out of even the rounding.
    """
    total = np.zeros(sums.shape[1:])
    for fold in range(len(sums)):
        if fold != held_out:
            for row in range(sums.shape[1]):
                for j in range(sums.shape[2]):
                    total[row, j] += sums[fold, row, j]
    return total


@kernel(fastmath=SIMD)
def select_features(total: FloatArray, weight: float, keep: int) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the best `keep` features by the training cases' sums (5, feature), best first, with their means and SDs.

    `weight` is that of all training cases. A feature that is constant or absent in them is never chosen.
    """
    features = total.shape[1]
    mean, spread, strength = np.empty(features), np.empty(features), np.empty(features)
    for j in range(features):
        mean[j] = total[X_SUM, j] / total[WEIGHT, j]
        spread[j] = total[X_SQUARES, j] - mean[j] * total[X_SUM, j]
        covariance = total[XY_SUM, j] - mean[j] * total[Y_SUM, j]
        strength[j] = covariance * covariance / spread[j] if spread[j] > CONSTANT * total[X_SQUARES, j] else -1.0

    best, found = np.empty(keep, np.int64), 0
    for j in range(features):
        if strength[j] < 0 or (found == keep and strength[j] < strength[best[keep - 1]]):
            continue
        found = min(found + 1, keep)
        place = found - 1
        while place > 0 and strength[best[place - 1]] <= strength[j]:  # As in scikit-learn, the later of equals wins.
            best[place] = best[place - 1]
            place -= 1
        best[place] = j
    means, deviations = np.empty(found), np.empty(found)
    for k in range(found):
        means[k], deviations[k] = mean[best[k]], np.sqrt(spread[best[k]] / weight)
    return best[:found], means, deviations


@kernel(fastmath=SIMD)
def design_matrix(
    X: FloatArray, rows: IntArray, columns: IntArray, means: FloatArray, deviations: FloatArray
) -> FloatArray:
    """Return a row of ones above the standardised `columns` of `rows`, 0 where missing: shape (1 + column, row)."""
    design = np.empty((len(columns) + 1, len(rows)))
    for start in range(0, len(rows), ROWS_IN_CACHE):
        block = rows[start : start + ROWS_IN_CACHE]
        for i in range(len(block)):
            design[0, np.uint64(start + i)] = 1.0  # Unsigned indices spare numba its test for negative ones.
        for k in range(len(columns)):
            column, mean, scale = np.uint64(columns[k]), means[k], 1 / deviations[k]
            for i in range(len(block)):
                x = X[np.uint64(block[i]), column]
                design[k + 1, np.uint64(start + i)] = (x - mean) * scale if x == x else 0.0
    return design


@kernel
def split_rows(folds: IntArray, weights: FloatArray, held_out: int) -> tuple[IntArray, IntArray]:
    """Return the training cases and those of fold `held_out`. Cases of weight zero are in neither."""
    train, test = np.empty(len(folds), np.int64), np.empty(len(folds), np.int64)
    trained = tested = 0
    for i in range(len(folds)):
        train[trained] = test[tested] = i
        trained += (weights[i] > 0) & (folds[i] != held_out)
        tested += (weights[i] > 0) & (folds[i] == held_out)
    return train[:trained], test[:tested]


@kernel
def take(values: FloatArray, rows: IntArray) -> FloatArray:
    """Return `values[rows]`; numba takes far longer to compile that expression."""
    out = np.empty(len(rows))
    for i in range(len(rows)):
        out[i] = values[rows[i]]
    return out
