"""Means and co-moments of every pair of channels, in float64, in a form that merges between people."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from voicedask.arrays import BoolArray, FloatArray

BLOCK = 1024  # frames whose float64 copy stays in the cache


class Moments(NamedTuple):
    """Each is (channel, channel). Entry [i, j] is taken over the frames on which both i and j are present."""

    frames: FloatArray
    mean: FloatArray  # of channel i
    square: FloatArray  # sum of i's squared deviations
    cross: FloatArray  # sum of the products of i's and j's deviations

    @property
    def varies(self) -> BoolArray:
        """Which channels have any spread."""
        return self.square.diagonal() > 0

    @property
    def sd(self) -> FloatArray:
        """Each channel's population standard deviation."""
        return np.sqrt(self.square.diagonal() / np.maximum(self.frames.diagonal(), 1))

    def correlation(self) -> FloatArray:
        """Return Pearson's r; NaN where either channel is constant on the frames that the two share."""
        varies = self.square > 1e-12 * self.square.diagonal()[:, None]
        scale = np.sqrt(np.where(varies & varies.T, self.square * self.square.T, np.nan))
        # Rounded, so that the order of merging decides neither a digit nor a tie between neighbours.
        return np.clip(self.cross / scale, -1, 1).round(10)


def moments_of(recordings: Iterable[FloatArray]) -> Moments:
    """Return the moments of all frames of `recordings`, each (frame, channel) with NaN where missing."""
    return reduce(_merge_two, map(_recording_moments, recordings))


def merge_moments(parts: Sequence[Moments]) -> Moments:
    """Return the moments of the parts' frames together."""
    return reduce(_merge_two, parts)


def _merge_two(a: Moments, b: Moments) -> Moments:
    """Chan, Golub and LeVeque's update, which subtracts no large sums."""
    frames, gap = a.frames + b.frames, b.mean - a.mean
    share = b.frames / np.maximum(frames, 1)
    weight = a.frames * share
    return Moments(
        frames, a.mean + gap * share, a.square + b.square + weight * gap**2, a.cross + b.cross + weight * gap * gap.T
    )


def _recording_moments(values: FloatArray) -> Moments:
    channels = values.shape[1]
    frames, sums, squares, cross = np.zeros((4, channels, channels))
    origin = _first_present(values)
    # A column of ones makes one product give the count and the sums too.
    block, complete = np.ones((BLOCK, channels + 1)), np.zeros((channels + 1, channels + 1))
    for start in range(0, len(values), BLOCK):
        rows = block[: len(values) - start]
        rows[:, :-1] = values[start : start + BLOCK]
        rows -= np.append(origin, 0)
        incomplete = np.isnan(rows @ np.ones(channels + 1))
        if incomplete.any():
            gappy, rows = rows[incomplete, :-1], rows[~incomplete]
            present, gappy = np.isfinite(gappy).astype(float), np.nan_to_num(gappy)
            frames += present.T @ present
            sums += gappy.T @ present
            squares += (gappy**2).T @ present
            cross += gappy.T @ gappy
        complete += rows.T @ rows
    frames += complete[-1, -1]
    sums += complete[:-1, -1:]
    squares += complete.diagonal()[:-1, None]
    cross += complete[:-1, :-1]
    mean = sums / np.maximum(frames, 1)
    return Moments(frames, mean + origin[:, None], np.maximum(squares - sums * mean, 0), cross - sums * mean.T)


def _first_present(values: FloatArray) -> FloatArray:
    """Return a value of each channel. Sums about it keep their digits, and a constant channel's are exactly zero."""
    first = values[0].astype(float) if len(values) else np.zeros(values.shape[1])
    for channel in np.flatnonzero(np.isnan(first)):
        first[channel] = values[np.isnan(values[:, channel]).argmin(), channel]
    return np.nan_to_num(first)
