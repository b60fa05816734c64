"""Blocks of people who match on confounds, and tests of association overall and within such blocks."""

import numpy as np
import pandas as pd

from voicedask.arrays import FloatArray, IntArray, generator

NEIGHBOURS = 6  # people in a block; quartiles of age leave so much age in a block that chance looks like an effect
FEWEST_NEIGHBOURS = 2
MOST_CODES = 5  # a survey numbers its categories, and their order may mean nothing
BLOCKS_WANTED = 8  # per category and continuous confound: with fewer, blocks shrink to stay close


def is_continuous(values: pd.Series) -> bool:
    """Return whether a column is a quantity. Text, and numbers with few values, are categories."""
    return values.dtype.kind in "fiu" and values.nunique() > MOST_CODES


def matched_blocks(confounds: pd.DataFrame, y: FloatArray, seed: int = 42) -> IntArray:
    """Return a block (0, 1, ...) for each row of `confounds`: equal in categories, and neighbours in quantities.

    A missing value is a category. Several quantities are matched the more closely, the more they follow `y` (person,).
    """
    continuous = [name for name in confounds if is_continuous(confounds[name])]
    exact = confounds.assign(**{name: confounds[name].isna() for name in continuous})
    cells = exact.groupby(list(exact.columns), dropna=False).ngroup().to_numpy()
    if not continuous:
        return cells
    ranks = confounds[continuous].rank(pct=True)
    strength = ranks.corrwith(pd.Series(y, ranks.index)).abs().fillna(0) + 0.01
    points = (ranks * strength).fillna(0).to_numpy()
    # Ids often follow the label, so ties are broken at random and not by row.
    order = generator(seed, "matching", 0).permutation(len(y))
    groups: list[IntArray] = []
    for members in np.split(order[np.argsort(cells[order], kind="stable")], np.cumsum(np.bincount(cells))[:-1]):
        size = np.clip(len(members) // BLOCKS_WANTED ** len(continuous), FEWEST_NEIGHBOURS, NEIGHBOURS)
        groups += _neighbours(points, members, max(1, round(len(members) / size)))
    blocks = np.empty(len(y), np.int64)
    blocks[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return blocks


def _neighbours(points: FloatArray, members: IntArray, count: int) -> list[IntArray]:
    """Cut `members` into `count` even groups, halving along the widest axis as a k-d tree does."""
    if count == 1:
        return [members]
    spread = np.ptp(points[members], axis=0)
    if not spread.any():
        return [members]
    ordered = members[np.argsort(points[members, spread.argmax()], kind="stable")]
    cut = len(members) * (count // 2) // count
    return _neighbours(points, ordered[:cut], count // 2) + _neighbours(points, ordered[cut:], count - count // 2)


def association(values: pd.Series, y: FloatArray) -> tuple[float, float]:
    """Return how strongly `y` follows a column (0 to 1), and the p-value; NaN where either is constant.

    These are Spearman's absolute correlation for a quantity, and the root of Kruskal and Wallis's share of variance for
    categories. People who lack either value are left out.
    """
    from scipy.special import chdtrc

    known = values.notna().to_numpy() & ~np.isnan(y)
    values, ranks = values[known], pd.Series(y[known], values.index[known]).rank()
    if values.nunique() < 2 or ranks.nunique() < 2:
        return np.nan, np.nan
    if is_continuous(values):
        share, freedom = ranks.corr(values.rank()) ** 2, 1
    else:
        share, freedom = ranks.groupby(values).transform("mean").var() / ranks.var(), values.nunique() - 1
    return float(np.sqrt(share)), float(chdtrc(freedom, (len(ranks) - 1) * share))


def within_blocks_p(y: FloatArray, predicted: FloatArray, blocks: IntArray) -> float:
    """Return the one-sided p-value that fixed predictions follow `y` among people of the same block.

    It is normal theory on the exact mean and variance of permuting within blocks (Mantel's test), and 1 where no block
    varies. All arrays are (person,); people without a prediction are left out.
    """
    from scipy.special import ndtr

    known = ~np.isnan(predicted)
    ranks = pd.DataFrame({"y": y[known], "predicted": predicted[known]}).rank()
    by_block = ranks.groupby(blocks[known])
    variance = ((by_block.size() - 1) * by_block["y"].var() * by_block["predicted"].var()).sum()
    covariance = (ranks - by_block.transform("mean")).prod(axis=1).sum()
    return float(ndtr(-covariance / np.sqrt(variance))) if variance > 0 else 1.0
