"""Feature families side by side, on the same splits and permutations, with p-values that allow for trying several."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from voicedask.analyses.bootstrap import study_intervals
from voicedask.analyses.comparison.differences import family_null, holm, paired_differences
from voicedask.analyses.permutation import compare_with_chance, varies
from voicedask.arrays import FloatArray
from voicedask.corpus.cohort import Cohort
from voicedask.errors import InputError
from voicedask.evaluation.protocol import study_splits
from voicedask.evaluation.result import Result, describe
from voicedask.evaluation.significance import corrected_t_test, permutation_p, too_few_permutations
from voicedask.evaluation.splits import Splits
from voicedask.evaluation.validation import Model, Validation, cross_validate
from voicedask.features.extraction import FeatureTable, family_names
from voicedask.features.outside import compared_families
from voicedask.models.choice import TunedModel, study_model
from voicedask.settings.evaluation import Evaluation
from voicedask.settings.study import Study


def compare_families(table: FeatureTable, cohort: Cohort, study: Study) -> Result:
    """Score and test each family and union. The headline is the best of them, with its corrected p-value.

    `tables["families"]` has a row for each, and `tables["family_differences"]` one for each pair.
    """
    options, model, splits = study.evaluation, study_model(study), study_splits(cohort, study)
    y, score = np.asarray(cohort.y, np.float64), "ccc" if options.regression else "auc"
    asked = {name: table.of(name) for name in compared_families(cohort, study)}
    tables = {name: values.to_numpy(np.float64) for name, values in asked.items() if varies(values)}
    if not tables:
        raise InputError("No family has a feature that differs between participants. Check --families and --frames.")
    scored = {name: cross_validate(model, X, y, splits) for name, X in tables.items()}
    intervals = {
        name: study_intervals(model, tables[name], y, splits, scored[name].predictions, options) for name in tables
    }
    p_values, null = family_p_values(model, list(tables.values()), list(scored.values()), y, splits, options)

    bounds = np.array([found.get(f"{score}_interval", [np.nan, np.nan]) for found in intervals.values()])
    columns = {
        "family": list(tables),
        "features": [X.shape[1] for X in tables.values()],
        f"{score}_mean": [one.mean for one in scored.values()],
        f"{score}_pooled": [one.pooled for one in scored.values()],
        "low": bounds[:, 0],
        "high": bounds[:, 1],
    }
    families = pd.DataFrame(columns).join(p_values)
    pairs = list(combinations(scored, 2))
    differences = paired_differences([(scored[a], scored[b]) for a, b in pairs], y, splits, options)
    best = families.loc[families[f"{score}_mean"].idxmax()]

    test = "permutation" if len(null) else "corrected t" if p_values["p_value"].notna().any() else None
    facts = {"score": score, "best": best["family"], "test": test, "permutations": len(null)}
    found = Result(
        intervals[best["family"]] | {"comparison": facts | {"families": families.to_dict("records")}},
        {
            "families": families,
            "family_differences": pd.DataFrame(pairs, columns=["first", "second"]).join(differences),
        },
        warnings=[
            f"The family {name} was not compared: none of its features differs between participants."
            for name in asked
            if name not in tables
        ],
        notes=list(table.notes),
    )
    if np.isfinite(best["p_corrected"]):
        found.summary |= {"p_value": best["p_corrected"], "test": test}
    if len(null):
        found.arrays["null"] = null.max(axis=1)
    found.warnings += too_few_permutations(len(null))
    return _headline(best["family"], table, cohort, study) | describe(cohort, study) | found


def family_p_values(
    model: Model,
    tables: list[FloatArray],
    observed: list[Validation],
    y: FloatArray,
    splits: Splits,
    options: Evaluation,
) -> tuple[pd.DataFrame, FloatArray]:
    """Return each table's `p_value` alone and its `p_corrected`, and the null scores, shape (permutation, table).

    The corrected p sets a score against the best score of each permutation. A tuned classifier without permutations
    gets the corrected t test and Holm's adjustment.
    """
    null = family_null(model, tables, y, splits, options.permutations, options.seed)
    alone = corrected = np.full(len(tables), np.nan)
    if len(null):
        alone = np.array([permutation_p(one.mean, own) for one, own in zip(observed, null.T, strict=True)])
        corrected = np.array([permutation_p(one.mean, null.max(axis=1)) for one in observed])
    elif isinstance(model, TunedModel):
        alone = np.array([corrected_t_test(one.fold_scores - 0.5, splits.test_to_train).p_value for one in observed])
        corrected = holm(alone)
    return pd.DataFrame({"p_value": alone, "p_corrected": corrected}), null


def _headline(best: str, table: FeatureTable, cohort: Cohort, study: Study) -> Result:
    """Return the best family's predictions, curves, ranking and model, without the test that ignores the others."""
    names = family_names([best])
    own = [name for name in names if name not in study.comparison.files]
    alone = study.with_options(families=own, permutations=0, resamples=0)
    result = compare_with_chance(
        replace(table, values=table.of(best), families={name: table.families[name] for name in names}), cohort, alone
    )
    untested = ("p_value", "test", "t", "interval_method")
    result.summary = {key: value for key, value in result.summary.items() if key not in untested}
    if own != names:
        result.model = None
        result.notes.append(f"No model was saved: predict could not compute the features of {best} for new people.")
    return result
