"""Simulated participants: demographics and questionnaire answers."""

import numpy as np
import pandas as pd

from voicedask.arrays import BoolArray, FloatArray, IntArray

CUTOFF = 10
PHQ8_ITEMS = ("NoInterest", "Depressed", "Sleep", "Tired", "Appetite", "Failure", "Concentrating", "Moving")
INCOMES = (15_000, 25_000, 40_000, 60_000, 85_000, 120_000)


def demographics(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return age, sex and income of `count` people, all independent of each other."""
    return pd.DataFrame(
        {
            "age": rng.integers(18, 76, count),
            "sex": rng.permutation(np.resize(["F", "M"], count)),
            "income": rng.choice(INCOMES, count),
        }
    )


def total_scores(distress: FloatArray, prevalence: float, items: int) -> IntArray:
    """Turn a latent trait into questionnaire totals, of which the top `prevalence` reach the cut-off.

    Totals follow rank, so that class sizes are exact and a small cohort always has both classes.
    """
    quantile = (distress.argsort().argsort() + 0.5) / len(distress)
    above = (quantile - (1 - prevalence)) / prevalence
    low = CUTOFF * (quantile / (1 - prevalence)) ** 1.3
    high = CUTOFF + (3 * items - CUTOFF) * above**2  # as in real cohorts, severe scores are rare
    return np.where(above >= 0, high, low).astype(np.int64)


def item_answers(totals: IntArray, items: int, rng: np.random.Generator) -> IntArray:
    """Deal each total over `items` answers of 0-3, shape (person, item)."""
    points: BoolArray = np.arange(3 * items) < totals[:, None]
    return rng.permuted(points, axis=1).reshape(len(totals), items, 3).sum(axis=2)


def correlated_with(trait: FloatArray, correlation: float, rng: np.random.Generator) -> FloatArray:
    """Return a standard normal variable that has this correlation with the standardised `trait`."""
    return correlation * trait + np.sqrt(1 - correlation**2) * rng.standard_normal(trait.shape)


def dose(totals: IntArray) -> FloatArray:
    """Return how much of a planted effect each person carries: none below the cut-off, all of it at a score of 14."""
    return np.where(totals >= CUTOFF, totals / 14, 0.0)


def interviewees(count: int, rng: np.random.Generator, first_id: int) -> pd.DataFrame:
    """Return one row per person in the columns of DAIC-WOZ's label files, with GAD-7 items and age added."""
    people = demographics(count, rng)
    distress = rng.standard_normal(count)
    phq = total_scores(distress, prevalence=0.3, items=8)
    gad = total_scores(correlated_with(distress, 0.8, rng), prevalence=0.3, items=7)
    return pd.DataFrame(
        {
            "Participant_ID": first_id + np.arange(count),
            "PHQ8_Binary": (phq >= CUTOFF).astype(int),
            "PHQ8_Score": phq,
            "Gender": (people["sex"] == "M").astype(int),
            **{f"PHQ8_{item}": answers for item, answers in zip(PHQ8_ITEMS, item_answers(phq, 8, rng).T, strict=True)},
            "Age": people["age"],
            **{f"GAD7_{i + 1}": answers for i, answers in enumerate(item_answers(gad, 7, rng).T)},
        }
    )
