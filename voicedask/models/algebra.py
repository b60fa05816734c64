"""Linear algebra for a few features. At this size, calling BLAS and LAPACK costs more than the arithmetic.

A design matrix is (coefficient, case), C-contiguous, so that every inner loop runs along the cases.
"""

import numpy as np

from voicedask.arrays import FloatArray, kernel
from voicedask.models.selection import SIMD


@kernel(fastmath=SIMD)
def combine(design: FloatArray, coefficients: FloatArray, out: FloatArray) -> None:
    """Write `coefficients @ design` to `out` (case,)."""
    for i in range(len(out)):
        out[i] = 0.0
    for a in range(len(design)):
        coefficient = coefficients[a]
        for i in range(len(out)):
            out[i] += coefficient * design[a, i]


@kernel(fastmath=SIMD)
def project(design: FloatArray, values: FloatArray, out: FloatArray) -> None:
    """Write `design @ values` to `out` (coefficient,)."""
    for a in range(len(design)):
        total = 0.0
        for i in range(len(values)):
            total += design[a, i] * values[i]
        out[a] = total


@kernel(fastmath=SIMD)
def gram(design: FloatArray, weights: FloatArray, out: FloatArray) -> None:
    """Write the lower triangle of `design * weights @ design.T` to `out`, two rows by four columns at a time."""
    size = len(design)
    for a in range(0, size, 2):
        a1 = min(a + 1, size - 1)
        for b in range(0, a1 + 1, 4):
            b1, b2, b3 = min(b + 1, size - 1), min(b + 2, size - 1), min(b + 3, size - 1)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for i in range(len(weights)):
                upper, lower = weights[i] * design[a, i], weights[i] * design[a1, i]
                s0 += upper * design[b, i]
                s1 += upper * design[b1, i]
                s2 += upper * design[b2, i]
                s3 += upper * design[b3, i]
                t0 += lower * design[b, i]
                t1 += lower * design[b1, i]
                t2 += lower * design[b2, i]
                t3 += lower * design[b3, i]
            out[a, b], out[a, b1], out[a, b2], out[a, b3] = s0, s1, s2, s3
            out[a1, b], out[a1, b1], out[a1, b2], out[a1, b3] = t0, t1, t2, t3


@kernel(fastmath={"contract"})
def factorise(matrix: FloatArray, penalty: float, out: FloatArray) -> None:
    """Write the Cholesky factor of `matrix` + `penalty` on every diagonal entry but the first (the intercept's).

    Reads and writes lower triangles. The factor's diagonal is stored inverted.
    """
    for b in range(len(matrix)):
        pivot = matrix[b, b] + (penalty if b else 0.0)
        for k in range(b):
            pivot -= out[b, k] * out[b, k]
        inverse = 1 / np.sqrt(max(pivot, 1e-12))
        out[b, b] = inverse
        for below in range(len(matrix) - b - 1):
            a = np.uint64(b + 1 + below)
            total = matrix[a, b]
            for k in range(b):
                total -= out[a, k] * out[b, k]
            out[a, b] = total * inverse


@kernel(fastmath={"contract"})
def solve(factor: FloatArray, right: FloatArray, out: FloatArray) -> None:
    """Write the solution of `factor @ factor.T @ x = right` to `out`."""
    for a in range(len(right)):
        total = right[a]
        for k in range(a):
            total -= factor[a, k] * out[k]
        out[a] = total * factor[a, a]
    for a in range(len(right) - 1, -1, -1):
        value = out[a] * factor[a, a]
        out[a] = value
        for k in range(a):
            out[k] -= factor[a, k] * value
