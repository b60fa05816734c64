"""How many pairs of frames recur for one, two and three steps running: all that DET and sample entropy need.

Frame j is a point (rank[j], rank[j+1], rank[j+2]), and its partners are the points in a box. The points are taken in
order of the first coordinate, BLOCK at a time. A table of bitsets counts those of a block that lie in a rectangle of
the other two coordinates with four look-ups, so the cost per frame is its number of neighbours divided by BLOCK.
"""

from typing import NamedTuple

import numpy as np

from voicedask.arrays import IntArray, kernel
from voicedask.features.bits import Words, below, bit, popcount
from voicedask.features.neighbours import Neighbours

BLOCK = 1024  # the largest whose tables stay in a core's own cache
WORDS = BLOCK // 64


class PairCounts(NamedTuple):
    """Counts of pairs i < j that recur for one, two and three steps running.

    `extendable` are those of `two` where frames i+2 and j+2 are both valid: sample entropy's denominator.
    """

    one: int
    two: int
    three: int
    extendable: int


def count_pairs(neighbours: Neighbours) -> PairCounts:
    """Count the pairs of a series exactly, without visiting them."""
    order, valid = neighbours.order, len(neighbours.order)
    intervals = np.full((len(neighbours.rank) + 2, 3), valid, np.uint32)
    intervals[:-2, 0], intervals[:-2, 1], intervals[:-2, 2] = neighbours.rank, neighbours.low, neighbours.high
    reach = neighbours.high[order]
    second, third = intervals[1:].take(order, axis=0), intervals[2:].take(order, axis=0)
    one = int(reach.sum(dtype=np.int64)) - valid * (valid + 1) // 2
    return PairCounts(one, *_count_blocks(reach, second, third, _repeats(reach, second, third)))


@kernel
def _repeats(reach: IntArray, second: IntArray, third: IntArray) -> IntArray:
    """Return how many points in a row, from each on, have the same box. Ties then cost one query between them."""
    repeats = np.ones(len(reach), np.uint32)
    for i in range(len(reach) - 2, -1, -1):
        if (
            reach[i] == reach[i + 1]
            and second[i, 1] == second[i + 1, 1]
            and second[i, 2] == second[i + 1, 2]
            and third[i, 1] == third[i + 1, 1]
            and third[i, 2] == third[i + 1, 2]
        ):
            repeats[i] += repeats[i + 1]
    return repeats


@kernel
def _mark_ranks(intervals: IntArray, start: int, stop: int, marks: Words) -> None:
    """Fill `marks`, shape (word, 2), with a bitset of the block's valid ranks and the count before each word."""
    for word in range(len(marks)):
        marks[word, 0] = 0
    for point in range(start, stop):
        rank = np.int64(intervals[point, 0])
        if rank < len(intervals):
            marks[rank >> 6, 0] |= bit(rank)
    total = 0
    for word in range(len(marks)):
        marks[word, 1] = total
        total += popcount(marks[word, 0])


@kernel
def _local(marks: Words, rank: int) -> int:
    """Return how many of the block's ranks are below `rank`."""
    word = np.int64(rank) >> 6
    return np.int64(np.uint16(marks[word, 1])) + popcount(marks[word, 0] & below(np.int64(rank)))


@kernel
def _corner(rows: Words, before: IntArray, row: int, column: int) -> int:
    """Return how many of the block's points lie before `row` and before `column`."""
    return np.int64(before[row, column >> 6]) + popcount(rows[row, column >> 6] & below(column))


@kernel
def _among(rows: Words, window: Words, top: int, bottom: int, left: int, right: int) -> int:
    """Return how many points of the bitset `window` lie in rows [top, bottom) and columns [left, right)."""
    first, last = left >> 6, right >> 6
    count = popcount((rows[bottom, last] ^ rows[top, last]) & window[last] & below(right))
    count -= popcount((rows[bottom, first] ^ rows[top, first]) & window[first] & below(left))
    for word in range(first, last):
        count += popcount((rows[bottom, word] ^ rows[top, word]) & window[word])
    return count


@kernel
def _count_blocks(reach: IntArray, second: IntArray, third: IntArray, repeats: IntArray) -> tuple[int, int, int]:
    """Return (two, three, extendable). `second` and `third` hold (rank, low, high) of each point's next two frames."""
    valid = len(reach)
    row_marks = np.empty((valid // 64 + 1, 2), np.uint64)
    column_marks = np.empty((valid // 64 + 1, 2), np.uint64)
    # Within a block, a point's row is its place by the second coordinate, and its column its place by the third.
    # rows[r] is the bitset of the columns of the points before row r, and before[r, w] counts its first w words.
    rows = np.zeros((BLOCK + 1, WORDS + 1), np.uint64)
    before = np.zeros((BLOCK + 1, WORDS + 1), np.uint16)
    column_in_row = np.empty(BLOCK, np.uint16)
    column_of = np.empty(BLOCK, np.uint16)
    window = np.zeros(WORDS + 1, np.uint64)
    two = three = extendable = first = 0

    for start in range(0, valid, BLOCK):
        stop = min(start + BLOCK, valid)
        _mark_ranks(second, start, stop, row_marks)
        _mark_ranks(third, start, stop, column_marks)
        # Points whose third frame is missing take the columns from `whole` on. Without a second, a point has no row.
        height = _local(row_marks, valid)
        whole = width = _local(column_marks, valid)
        for point in range(start, stop):
            column = _local(column_marks, third[point, 0])
            if third[point, 0] == valid:
                column = width
                width += 1
            column_of[point - start] = column
            if second[point, 0] < valid:
                column_in_row[_local(row_marks, second[point, 0])] = column
        for row in range(height):
            column = np.int64(column_in_row[row])
            for word in range(WORDS + 1):
                rows[row + 1, word] = rows[row, word]
                before[row + 1, word] = before[row, word] + (word > column >> 6)
            rows[row + 1, column >> 6] |= bit(column)

        while reach[first] <= start:
            first += 1
        i, entered, left_behind = first, start, start
        while i < stop:
            # The window holds the block's points that rank above i and recur with it. Both its ends only advance.
            while entered < min(reach[i], stop):
                window[column_of[entered - start] >> 6] ^= bit(column_of[entered - start])
                entered += 1
            if i == left_behind:
                window[column_of[i - start] >> 6] ^= bit(column_of[i - start])
                left_behind += 1
            top, bottom = _local(row_marks, second[i, 1]), _local(row_marks, second[i, 2])
            left, right = _local(column_marks, third[i, 1]), _local(column_marks, third[i, 2])
            copies = min(np.int64(repeats[i]), start - i) if i < start else 1
            if i < start and entered == stop:
                pairs = bottom - top
                complete = _corner(rows, before, bottom, whole) - _corner(rows, before, top, whole)
                triples = _corner(rows, before, bottom, right) - _corner(rows, before, top, right)
                triples -= _corner(rows, before, bottom, left) - _corner(rows, before, top, left)
            else:
                pairs = _among(rows, window, top, bottom, 0, BLOCK)
                complete = pairs - _among(rows, window, top, bottom, whole, width)
                triples = _among(rows, window, top, bottom, left, right)
            two += copies * pairs
            three += copies * triples
            extendable += copies * complete * (third[i, 0] < valid)
            i += copies
    return two, three, extendable
