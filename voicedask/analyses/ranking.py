"""Each feature's own association with the target."""

import numpy as np
import pandas as pd

from voicedask.arrays import FloatArray, IntArray
from voicedask.evaluation.significance import fdr


def rank_features(values: pd.DataFrame, y: FloatArray, person: IntArray) -> pd.DataFrame:
    """Return feature, f, p_value, fdr, correlation and people, strongest first, and NaN where undefined.

    For two classes `f` is the ANOVA F. Each feature uses the people who have it. A person's visits are averaged
    first, because they are not independent. The ranking describes the cohort; no model is built from it.
    """
    from scipy.special import fdtrc

    X = values.to_numpy(np.float64)
    X = pd.DataFrame(np.where(np.isfinite(X), X, np.nan)).groupby(person).mean().to_numpy()
    present = ~np.isnan(X)
    people = present.sum(axis=0)
    target = np.where(present, (np.bincount(person, y) / np.bincount(person))[:, None], np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b = _unit_length(X, people), _unit_length(target, people)
        correlation = np.where(people > 2, np.clip((a * b).sum(axis=0), -1, 1), np.nan)
        f = correlation**2 / (1 - correlation**2) * (people - 2)
    p = fdtrc(1, people - 2, f)
    columns = {
        "feature": values.columns,
        "f": f,
        "p_value": p,
        "fdr": fdr(p),
        "correlation": correlation,
        "people": people,
    }
    return pd.DataFrame(columns).sort_values(["p_value", "f"], ascending=[True, False], ignore_index=True)


def _unit_length(values: FloatArray, counts: IntArray) -> FloatArray:
    """Centre each column and scale it to length one, with 0 for gaps. A constant column becomes NaN."""
    shifted = values - np.fmin.reduce(values, axis=0)  # A constant column is now exactly zero.
    centred = np.nan_to_num(shifted - np.nansum(shifted, axis=0) / counts)
    return centred / np.linalg.norm(centred, axis=0)
