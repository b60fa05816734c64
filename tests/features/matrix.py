"""Recurrence measures from the full matrix, as the equations print them: slow and plainly right."""

import math
from functools import reduce

import numpy as np
from hypothesis import strategies as st


def threshold(x, radius=0.2):
    x = np.asarray(x, float)
    return radius * np.std(x[np.isfinite(x)])


def recurrence_matrix(x, epsilon, dimension=1, delay=1, metric="chebyshev"):
    """Return the matrix, and which of its vectors are valid."""
    x = np.where(np.isfinite(x), x, np.nan).astype(float)
    windows = [x[i : i + (dimension - 1) * delay + 1] for i in range(len(x) - (dimension - 1) * delay)]
    valid = np.array([np.isfinite(window).all() for window in windows], bool)
    vectors = np.array([window[::delay] for window in windows]).reshape(len(windows), dimension)
    differences = [np.abs(coordinate[:, None] - coordinate) for coordinate in vectors.T.copy()]
    distances = reduce(np.maximum, differences) if metric == "chebyshev" else np.sqrt(sum(d**2 for d in differences))
    return (distances <= epsilon) & valid[:, None] & valid[None], valid


def rate_from_matrix(x, radius=0.2):
    matrix, valid = recurrence_matrix(x, threshold(x, radius))
    return matrix.sum() / valid.sum() ** 2


def run_lengths(sequences):
    """Return the lengths of all runs of True."""
    joined = np.concatenate([[False], *(np.append(sequence, False) for sequence in sequences)])
    edges = np.flatnonzero(np.diff(joined))
    return edges[1::2] - edges[::2]


def ratio(a, b):
    return a / b if b else math.nan


def rqa_from_matrix(x, epsilon, dimension=1, delay=1, metric="chebyshev", theiler=1, min_line=2):
    """Return (rr, det, l_mean, l_max, entr, lam, tt)."""
    matrix, valid = recurrence_matrix(x, epsilon, dimension, delay, metric)
    n = len(matrix)
    diagonal = run_lengths(matrix.diagonal(k) for k in range(-n + 1, n) if abs(k) >= theiler)
    vertical = run_lengths(matrix.T)
    lines, traps = diagonal[diagonal >= min_line], vertical[vertical >= min_line]
    shares = [count / len(lines) for count in np.bincount(lines) if count]
    return (
        ratio(matrix.sum(), valid.sum() ** 2),
        ratio(lines.sum(), diagonal.sum()),
        ratio(lines.sum(), len(lines)),
        diagonal.max() if len(diagonal) else math.nan,
        -sum(share * math.log(share) for share in shares) if shares else math.nan,
        ratio(traps.sum(), vertical.sum()),
        ratio(traps.sum(), len(traps)),
    )


def sample_entropy_from_matrix(x, epsilon, m=2):
    longer, has_next = recurrence_matrix(x, epsilon, m + 1)
    shorter = recurrence_matrix(x, epsilon, m)[0][: len(longer), : len(longer)] & has_next[:, None] & has_next[None]
    a, b = np.triu(longer, 1).sum(), np.triu(shorter, 1).sum()
    return -math.log(a / b) if a else math.nan


def rough_series(seed, frames):
    """Smooth or white noise, with ties, constant stretches and gaps, as float32 or float64."""
    rng = np.random.default_rng(seed)
    x = np.convolve(rng.standard_normal(frames + 20), rng.choice([0.0, 0.8, 0.99]) ** np.arange(21), "valid")
    if rng.random() < 0.5:
        x = x.round(rng.integers(0, 2))
    for filling in (0.0, -0.0, x[0], np.nan, np.nan, -np.inf):
        for start in rng.integers(frames, size=rng.integers(0, 3 + frames // 100)):
            x[start : start + rng.geometric(rng.choice([0.9, 0.1 if frames < 200 else 0.03]))] = filling
    x[rng.integers(frames)] = 1.0  # never all missing
    return x.astype(rng.choice([np.float32, np.float64]))


def series(longest=200):
    return st.builds(rough_series, st.integers(0, 2**32), st.integers(1, longest))
