"""One channel of one recording, with the work that several families share done once."""

import math
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from voicedask.arrays import BoolArray, FloatArray, IntArray
from voicedask.errors import InputError
from voicedask.features.family import Undefined
from voicedask.features.neighbours import Neighbours, find_neighbours, upper_ranks
from voicedask.features.pairs import PairCounts, count_pairs
from voicedask.readers.recordings import MAX_FRAMES

T = TypeVar("T")

NO_FRAMES = Undefined("no valid frames")
CONSTANT = Undefined("the channel is constant")


def check_length(frames: int) -> None:
    """Refuse a series that is too long for the measures that follow pairs of frames through time."""
    if frames > MAX_FRAMES:
        raise InputError(
            f"A series of {frames:,} frames is past the limit of {MAX_FRAMES:,} for determinism, sample entropy and "
            "RQA. Cut the recording into parts."
        )


class _Kept(Generic[T]):
    """`functools.cached_property` without Python 3.11's lock, under which all threads would sort one at a time."""

    def __init__(self, compute: Callable[["Channel"], T]) -> None:
        self.compute = compute

    def __get__(self, channel: "Channel", owner: type) -> T:
        value = vars(channel)[self.compute.__name__] = self.compute(channel)
        return value


class Channel:
    """A series of shape (frame,) in which any non-finite value is a gap."""

    def __init__(self, x: ArrayLike) -> None:
        x = np.asarray(x)
        # float32 widens exactly and sorts faster, so it is kept for sorting. All arithmetic is in float64.
        self.stored: FloatArray = np.ascontiguousarray(x, np.float32 if x.dtype == np.float32 else np.float64)
        self.present: BoolArray = np.isfinite(self.stored)
        self.count = int(np.count_nonzero(self.present))
        self._reach: dict[float, IntArray] = {}
        self._pair_counts: dict[float, PairCounts] = {}

    def __len__(self) -> int:
        return len(self.stored)

    @_Kept
    def _stored_valid(self) -> FloatArray:
        return self.stored if self.count == len(self) else self.stored[self.present]

    @_Kept
    def x(self) -> FloatArray:
        """Every frame in float64, NaN at the gaps."""
        return np.where(self.present, self.stored, np.nan).astype(np.float64, copy=False)

    @_Kept
    def valid(self) -> FloatArray:
        """The valid frames in float64, in time order."""
        return self._stored_valid.astype(np.float64, copy=False)

    @_Kept
    def ascending(self) -> FloatArray:
        """The valid frames in float64, sorted."""
        return np.sort(self._stored_valid).astype(np.float64, copy=False)

    @_Kept
    def order(self) -> IntArray:
        """The valid frames' positions, sorted by value."""
        positions = np.flatnonzero(self.present)
        if self.stored.dtype != np.float32:
            return positions[np.argsort(self._stored_valid)]
        # Value and position fit in one integer, and sorting those is faster than an argsort.
        bits = self._stored_valid.view(np.int32)
        keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)
        keys <<= 32
        keys |= positions
        keys.sort()
        keys &= 0xFFFFFFFF
        return keys

    @_Kept
    def featureless(self) -> Undefined | None:
        """Why this channel has no spread or dynamics to measure, if it has none."""
        if not self.count:
            return NO_FRAMES
        return CONSTANT if self.ascending[0] == self.ascending[-1] else None

    @_Kept
    def sd(self) -> float:
        """The population SD of the valid frames."""
        if self.featureless:
            return 0.0
        # Scaling by a power of two changes no digit, and keeps the squares from overflowing or vanishing.
        exponent = max(math.frexp(max(-self.ascending[0], self.ascending[-1]))[1], -1000)
        deviations = self.valid * math.ldexp(1.0, -exponent)
        deviations -= np.add.reduce(deviations) / self.count  # on a short clip, `mean` takes several times as long
        return math.ldexp(math.sqrt(np.add.reduce(np.square(deviations, out=deviations)) / self.count), exponent)

    @_Kept
    def standardised(self) -> FloatArray:
        """Every frame with mean 0 and SD 1, NaN at the gaps. Only for a channel that is not `featureless`."""
        return (self.x - self.valid.mean()) / self.sd

    def reach(self, epsilon: float) -> IntArray:
        """For each of the sorted values, the rank just past its last neighbour."""
        if epsilon not in self._reach:
            self._reach[epsilon] = upper_ranks(self.ascending, epsilon)
        return self._reach[epsilon]

    def neighbours(self, epsilon: float) -> Neighbours:
        return find_neighbours(self.order, self.reach(epsilon), len(self))

    def pair_counts(self, epsilon: float) -> PairCounts:
        if epsilon not in self._pair_counts:
            check_length(len(self))
            self._pair_counts[epsilon] = count_pairs(self.neighbours(epsilon))
        return self._pair_counts[epsilon]
