"""The lengths of a recurrence plot's lines, from one row of bits at a time.

A row is the difference of two bitsets "frames below this rank", which are kept for CHECKPOINTS ranks and corrected bit
by bit. Shifting row i by i puts each diagonal in one column, so that both kinds of line are runs down a column. Runs
shorter than DEPTH, which are most, are counted 64 columns at a time; only longer ones are followed singly.
"""

from typing import NamedTuple

import numpy as np

from voicedask.arrays import BoolArray, FloatArray, IntArray, kernel
from voicedask.features.bits import Words, bit, popcount
from voicedask.features.channel import Channel
from voicedask.features.neighbours import HIGH, LOW

CHECKPOINTS = 256
DEPTH = 8


class _Ranks(NamedTuple):
    order: IntArray  # the valid frames, by value
    checkpoints: Words  # row k is the bitset of the first k * spacing of them
    spacing: int


def embedded(present: BoolArray, span: int) -> BoolArray:
    """Return whether frames i to i + `span` are all valid, for each i: an embedding window never spans a gap."""
    missing = np.cumsum(np.append(0, ~present))
    return missing[span + 1 :] == missing[: -span - 1]


def line_lengths(
    channel: Channel,
    epsilon: float,
    first_diagonal: int | None,
    dimension: int = 1,
    delay: int = 1,
    euclidean: bool = False,
) -> IntArray:
    """Return how many lines of each length the recurrence plot has; index 0 is unused.

    The lines are the diagonal ones with j - i >= `first_diagonal` (at least 1), or the vertical ones where it is None.
    """
    channel = _shorten_gaps(channel, first_diagonal or 1)
    frames, order, lags = len(channel), channel.order, np.arange(dimension) * delay
    vectors = embedded(channel.present, lags[-1])
    outer = inner = channel.neighbours(epsilon).intervals
    if euclidean := euclidean and dimension > 1:
        # The ball lies between two cubes, and only the points between them need measuring.
        inner = channel.neighbours(epsilon / np.sqrt(dimension) * (1 - 1e-9)).intervals
    words = frames // 64 + 3  # spare words, since shifted reads pass the last frame
    spacing = len(order) // CHECKPOINTS + 1
    checkpoints = np.zeros((CHECKPOINTS + 2, words), np.uint64)
    place = order.astype(np.uint64)
    np.bitwise_or.at(checkpoints, (np.arange(len(order)) // spacing + 1, order >> 6), np.uint64(1) << (place & 63))
    np.bitwise_or.accumulate(checkpoints, axis=0, out=checkpoints)
    usable = np.zeros(words * 64, bool)
    usable[: len(vectors)] = vectors

    pairs, lines = _scan(
        channel.x,
        _Ranks(order.astype(np.uint32), checkpoints, spacing),
        outer,
        inner,
        np.packbits(usable, bitorder="little").view(np.uint64),
        lags,
        float(epsilon) if euclidean else np.inf,
        -1 if first_diagonal is None else first_diagonal,
    )
    # A line of length l holds l - m + 1 stretches of m points, so P(m) - P(m+1) lines are at least m long.
    at_least = np.append(-np.diff(pairs), lines[DEPTH:].sum())
    lines[0], lines[1:DEPTH] = 0, -np.diff(at_least)
    return lines


def _shorten_gaps(channel: Channel, longest: int) -> Channel:
    """Cut each gap to `longest` frames, which changes no line outside a Theiler window of that size."""
    frame = np.arange(len(channel))
    kept = frame - np.maximum.accumulate(np.where(channel.present, frame, -longest - 1)) <= longest
    return channel if kept.all() else Channel(channel.x[kept])


@kernel
def _keep(row: Words, width: int, source: Words, column: int) -> None:
    """Clear in `row` what is not set in `source` from `column` on."""
    tail, shift = source[column >> 6 :], np.uint64(column & 63)
    inside = max(min(width, len(tail) - 1), 0)
    for word in range(inside):
        row[word] &= tail[word] >> shift | tail[word + 1] << (np.uint64(63) - shift) << np.uint64(1)
    for word in range(inside, width):
        row[word] = 0


@kernel
def _recurrent(ranks: _Ranks, intervals: IntArray, frame: int, column: int, out: Words) -> None:
    """Set `out`, from `column` on, to the bitset of the frames that recur with `frame`."""
    order, checkpoints, spacing = ranks
    low, high = np.int64(intervals[frame, LOW]), np.int64(intervals[frame, HIGH])
    under = checkpoints[(low + spacing // 2) // spacing, column >> 6 :]
    over = checkpoints[(high + spacing // 2) // spacing, column >> 6 :]
    tail = out[column >> 6 :]
    for word in range(len(tail)):
        tail[word] = under[word] ^ over[word]
    for rank in (low, high):
        nearest = (rank + spacing // 2) // spacing * spacing
        for other in order[min(rank, nearest) : max(rank, nearest)]:
            out[other >> 6] ^= bit(other)


@kernel
def _positions(words: Words, width: int, homes: IntArray, out: IntArray) -> np.int64:
    """List the set bits of `words` in `out`, and return how many there are. `words` is used up.

    Each pass takes one bit from every word that has any left, so that no branch depends on the data.
    """
    alive = found = np.uint64(0)
    for home in range(width):
        word = words[home]
        words[alive], homes[alive] = word, home * 64
        alive += np.uint64(word != 0)
    while alive:
        waiting, alive = alive, np.uint64(0)
        for slot in range(waiting):
            word, base = words[slot], homes[slot]
            less = word - np.uint64(1)
            out[found + slot] = base + popcount(~word & less)
            words[alive], homes[alive] = word & less, base
            alive += np.uint64(word & less != 0)
        found += waiting
    return np.int64(found)


@kernel
def _extend(longer: Words, shorter: Words, row: Words, width: int) -> int:
    """Set `longer` to the runs of `shorter` that `row` continues, and count them."""
    count = 0
    for word in range(width):
        longer[word] = shorter[word] & row[word]
        count += popcount(longer[word])
    return count


@kernel
def _scan(
    x: FloatArray,
    ranks: _Ranks,
    outer: IntArray,
    inner: IntArray,
    usable: Words,
    lags: IntArray,
    euclidean_epsilon: float,
    first_diagonal: int,
) -> tuple[IntArray, IntArray]:
    """Return P(1) to P(DEPTH), and the histogram of the lines of DEPTH points or more."""
    frames, words = len(x), len(usable)
    row, certain, scratch = np.zeros(words, np.uint64), np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    runs = np.zeros((DEPTH + 1, words), np.uint64)  # runs[m]: the columns whose last m rows all recur
    for word in range(words):
        runs[0, word] = ~np.uint64(0)
    homes, columns = np.zeros(words, np.uint32), np.zeros(words * 64, np.uint32)
    began = np.zeros(words * 64, np.uint32)  # the row at which a column's run became long; 0 where it is not
    pairs, lines = np.zeros(DEPTH, np.int64), np.zeros(frames + DEPTH + 1, np.int64)

    for i in range(frames + 1):  # the row past the last is empty, and ends every line
        first = 0 if first_diagonal < 0 else i + first_diagonal
        width = max((frames - first) // 64 + 1, 0)
        fill = ~np.uint64(0) if usable[i >> 6] & bit(i) else np.uint64(0)
        for word in range(width):
            row[word] = fill
        if fill:
            for lag in lags:
                _recurrent(ranks, outer, i + lag, first + lag, scratch)
                _keep(row, width, scratch, first + lag)
            if len(lags) > 1:
                _keep(row, width, usable, first)
            if euclidean_epsilon < np.inf:
                for word in range(width):
                    certain[word] = row[word]
                for lag in lags:
                    _recurrent(ranks, inner, i + lag, first + lag, scratch)
                    _keep(certain, width, scratch, first + lag)
                for word in range(width):
                    scratch[word] = row[word] ^ certain[word]
                for column in columns[: _positions(scratch, width, homes, columns)]:
                    squared = 0.0
                    for k in range(len(lags)):
                        squared += (x[np.uint64(i + lags[k])] - x[np.uint64(first + column + lags[k])]) ** 2
                    row[column >> 6] ^= bit(column) * np.uint64(np.sqrt(squared) > euclidean_epsilon)

        for word in range(width):
            scratch[word] = runs[DEPTH, word] ^ (runs[DEPTH - 1, word] & row[word])
        for length in range(DEPTH, 0, -1):
            pairs[length - 1] += _extend(runs[length], runs[length - 1], row, width)
        for column in columns[: _positions(scratch, width, homes, columns)]:
            ends = np.int64(began[column] != 0)
            lines[np.uint64(ends * (i - began[column] + DEPTH - 1))] += 1
            began[column] = (1 - ends) * i
    return pairs, lines
