"""Leaks that cross-validation cannot see: one recording under two ids, and a column that gives the label away."""

import numpy as np
import pandas as pd

from voicedask.analyses.ranking import rank_features
from voicedask.arrays import FloatArray, IntArray
from voicedask.errors import listing
from voicedask.evaluation.metrics import auc
from voicedask.evaluation.result import Result

NEAREST = 5  # a copy is much closer than the fifth-nearest recording
CLOSEST_BY_CHANCE = 0.3  # the largest such ratio of distances that is ever called a copy
FALSE_ALARMS = 0.002  # per cohort, from recordings that are close by chance
MOST_COLUMNS = 256
BLOCK_DISTANCES = 2_000_000
GIVE_AWAY_AUC = 0.98
GIVE_AWAY_CORRELATION = 0.9


def duplicate_findings(recordings: pd.DataFrame, features: pd.DataFrame | None) -> Result:
    """Return a warning, and privately the pairs, where different people's `recordings` are equal or nearly so.

    `features` (recording, feature) finds near copies; without it only equal checksums count.
    """
    person = pd.factorize(recordings["participant"])[0]
    pairs: list[np.ndarray] = [np.empty((0, 2), np.int64)]
    if "checksum" in recordings:
        rows = pd.Series(np.arange(len(recordings)))
        first = rows.groupby(recordings["checksum"].to_numpy()).transform("first").fillna(rows).to_numpy(np.int64)
        pairs.append(np.column_stack([first, rows])[person[first] != person])
    if features is not None:
        pairs.append(near_copies(features, person))
    found = np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)
    if not len(found):
        return Result({"duplicate_pairs": 0})
    one, other = (recordings[["participant", "recording"]].iloc[side].reset_index(drop=True) for side in found.T)
    warning = (
        f"Duplicate or near-duplicate recordings lie under different ids ({len(np.unique(person[found]))} people), so "
        "one voice can be on both sides of a split. duplicates.csv lists them: keep one of each and run again."
    )
    private = {"duplicates": one.join(other.add_prefix("other_"))}
    return Result({"duplicate_pairs": len(found)}, private=private, warnings=[warning])


def near_copies(features: pd.DataFrame, person: IntArray) -> IntArray:
    """Return the pairs of rows, shape (pair, 2), that belong to different people and are too close to be chance.

    Among points that fill d dimensions, the nearest lies within a share t of the distance to the k-th nearest with
    probability (k - 1) t^d. The other neighbours' distances give d (Levina and Bickel's estimate), so correlated
    features do not make chance look like a copy.
    """
    points, rows = _comparable(features)
    person = person[rows]
    if points.shape[1] < 3 or len(rows) - np.bincount(person, minlength=1).max() < NEAREST:
        return np.empty((0, 2), np.int64)
    nearest, distances = _nearest_of_others(points, person)
    apart = distances[distances[:, 1] > 0]
    spacing = np.log(apart[:, -1] / apart[:, 1]).mean() if len(apart) else 0.0
    dimensions = min(points.shape[1], sum(1 / k for k in range(2, NEAREST)) / max(spacing, 1e-9))
    share = min(CLOSEST_BY_CHANCE, (FALSE_ALARMS / (NEAREST - 1) / len(rows)) ** (1 / dimensions))
    copies = np.flatnonzero(distances[:, 0] <= share * distances[:, -1])
    return np.column_stack([rows[copies], rows[nearest[copies]]])


def _comparable(features: pd.DataFrame) -> tuple[FloatArray, IntArray]:
    """Return finely graded features as centred ranks, and the rows that have them. Coarse ones tie by chance."""
    sample = features.iloc[:, :: 1 + features.shape[1] // (MOST_COLUMNS + 1)]
    graded = sample.loc[:, sample.nunique() > min(50, len(sample) / 4)]
    if graded.shape[1] < 3:
        return np.empty((0, 0)), np.empty(0, np.int64)
    values = graded.to_numpy(np.float64)
    # Silent or empty recordings are alike without being copies: most of their features are missing, 0 or 1.
    rows = np.flatnonzero((np.isfinite(values) & (values != 0) & (values != 1)).mean(axis=1) > 0.5)
    return (graded.iloc[rows].rank(pct=True) - 0.5).fillna(0).to_numpy(np.float64), rows


def _nearest_of_others(points: FloatArray, person: IntArray) -> tuple[IntArray, FloatArray]:
    """Return each row's nearest row of another person, and its distances to the nearest few, shape (row, NEAREST)."""
    nearest, squares = np.empty(len(points), np.int64), np.empty((len(points), NEAREST))
    norms = (points**2).sum(axis=1)
    # One product gives |b|^2 - 2 a.b, which orders a's neighbours as their distances do.
    left, right = np.column_stack([-2 * points, np.ones(len(points))]), np.vstack([points.T, norms])
    step = 1 + BLOCK_DISTANCES // len(points)
    for start in range(0, len(points), step):
        block = slice(start, start + step)
        distance = left[block] @ right
        np.putmask(distance, person[block, None] == person, np.inf)
        nearest[block] = distance.argmin(axis=1)
        distance.partition(NEAREST - 1, axis=1)
        squares[block] = np.sort(distance[:, :NEAREST], axis=1) + norms[block, None]
    return nearest, np.sqrt(np.where(squares > 1e-12, squares, 0))


def give_away_findings(values: pd.DataFrame, cases: pd.DataFrame, person: IntArray, regression: bool) -> Result:
    """Return a warning where features (case, feature) alone all but equal the class or the score, beyond chance."""
    found = []
    y, score = cases["label"].to_numpy(np.float64), cases["score"].to_numpy(np.float64)
    ranks = values.rank()
    if not regression:
        ranking = _beyond_chance(ranks, y, person)
        areas = auc(y, values[list(ranking["feature"])].to_numpy(np.float64).T) if len(ranking) else np.empty(0)
        found += list(ranking["feature"][np.maximum(areas, 1 - areas) >= GIVE_AWAY_AUC])
    if not np.isnan(score).any():
        ranking = _beyond_chance(ranks, cases["score"].rank().to_numpy(), person)
        found += list(ranking["feature"][ranking["correlation"].abs() >= GIVE_AWAY_CORRELATION])
    if not (found := list(dict.fromkeys(found))):
        return Result({"give_away_columns": []})
    warning = (
        f"The label is given away by a single column: {listing(map(repr, found), 5)}. "
        "If it was derived from the label or is no measure of speech, leave it out with --ignore."
    )
    return Result({"give_away_columns": found}, warnings=[warning])


def _beyond_chance(ranks: pd.DataFrame, y: FloatArray, person: IntArray) -> pd.DataFrame:
    ranking = rank_features(ranks, y, person)
    return ranking[ranking["p_value"] * len(ranking) < FALSE_ALARMS]
