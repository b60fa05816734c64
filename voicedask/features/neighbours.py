"""Which frames recur with which, as intervals of ranks.

Rounded subtraction is monotone, so the values within epsilon of any one value are a contiguous stretch of the sorted
values. Every recurrence measure is counted from those stretches, and is therefore equal to the full matrix's.
"""

from typing import NamedTuple

import numpy as np

from voicedask.arrays import FloatArray, IntArray, kernel


class Neighbours(NamedTuple):
    """Frames i and j recur where `low[i] <= rank[j] < high[i]`.

    `order` lists the valid frames by value. The other arrays have shape (frame,), and hold `len(order)` at a missing
    frame, which thus ranks last and recurs with nothing.
    """

    order: IntArray
    rank: IntArray
    low: IntArray
    high: IntArray


@kernel
def sweep(ascending: FloatArray, epsilon: float, reach: IntArray) -> None:
    """Set `reach[i]` to the number of values that are at most `epsilon` above `ascending[i]`, or below it."""
    size = len(ascending)
    j = 0
    for i in range(size):
        value = ascending[i]
        # Four comparisons at a time, since how far j moves is a branch that the processor cannot predict.
        step = 4
        while step == 4 and j + 4 <= size:
            step = 0
            for ahead in range(4):
                step += ascending[np.uint64(j + ahead)] - value <= epsilon
            j += step
        while step == 4 and j < size and ascending[j] - value <= epsilon:
            j += 1
        reach[i] = j


def upper_ranks(ascending: FloatArray, epsilon: float) -> IntArray:
    """Return, for each sorted value, the rank just past its last neighbour."""
    reach = np.empty(len(ascending), np.int32)
    sweep(ascending, float(epsilon), reach)
    return reach


def find_neighbours(order: IntArray, reach: IntArray, frames: int) -> Neighbours:
    """Spread `upper_ranks` from sorted order back over the `frames` frames of the series."""
    valid = len(order)
    rank, low, high = np.full((3, frames), valid, np.int32)
    _spread(order, reach, np.cumsum(np.bincount(reach), dtype=np.int32), rank, low, high)
    return Neighbours(order, rank, low, high)


@kernel
def _spread(order: IntArray, reach: IntArray, behind: IntArray, rank: IntArray, low: IntArray, high: IntArray) -> None:
    for position in range(len(order)):
        frame = order[position]
        rank[frame], low[frame], high[frame] = position, behind[position], reach[position]
