"""Which frames recur with which, as intervals of ranks.

Rounded subtraction is monotone, so the values within epsilon of any one value are a contiguous stretch of the sorted
values. Every recurrence measure is counted from those stretches, and is therefore equal to the full matrix's.
"""

from typing import NamedTuple

import numpy as np

from voicedask.arrays import FloatArray, IntArray, kernel

RANK, LOW, HIGH = range(3)
LANES = 4  # stretches of the values that are swept in turn, so that the processor overlaps their steps
AHEAD = 6  # values compared at once, in place of a branch that it cannot predict


class Neighbours(NamedTuple):
    """Frames i and j recur where `intervals[i, LOW] <= intervals[j, RANK] < intervals[i, HIGH]`.

    `order` lists the valid frames by value. A missing frame has `len(order)` in all three columns, so it recurs with
    nothing. Two missing frames follow the last, so that any frame's next two can be looked up.
    """

    order: IntArray
    intervals: IntArray


@kernel
def sweep(ascending: FloatArray, epsilon: float, reach: IntArray) -> None:
    """Set `reach[i]` to the number of values that are at most `epsilon` above `ascending[i]`, or below it."""
    size = len(ascending)
    stretch = size // LANES + 1
    for offset in range(stretch):
        for i in range(offset, size, stretch):
            value = ascending[np.uint64(i)]  # an unsigned index spares numba's test for a negative one
            j = np.int64(reach[np.uint64(i - 1)]) if offset else i
            step = AHEAD
            while step == AHEAD and j + AHEAD <= size:
                step = 0
                for ahead in range(AHEAD):
                    step += ascending[np.uint64(j + ahead)] - value <= epsilon
                j += step
            while step == AHEAD and j < size and ascending[j] - value <= epsilon:
                j += 1
            reach[np.uint64(i)] = j


def upper_ranks(ascending: FloatArray, epsilon: float) -> IntArray:
    """Return, for each sorted value, the rank just past its last neighbour."""
    reach = np.empty(len(ascending), np.int32)
    sweep(ascending, float(epsilon), reach)
    return reach


def find_neighbours(order: IntArray, reach: IntArray, frames: int) -> Neighbours:
    """Spread `upper_ranks` from sorted order back over the `frames` frames of the series."""
    intervals = np.full((frames + 2, 3), len(order), np.uint32)
    _spread(order, reach, np.cumsum(np.bincount(reach)), intervals)
    return Neighbours(order, intervals)


@kernel
def _spread(order: IntArray, reach: IntArray, behind: IntArray, intervals: IntArray) -> None:
    for rank, frame in enumerate(order):
        intervals[frame, RANK], intervals[frame, LOW], intervals[frame, HIGH] = rank, behind[rank], reach[rank]
