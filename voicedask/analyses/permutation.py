"""The main analysis: do these features predict the target better than chance?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from voicedask.analyses.bootstrap import study_intervals
from voicedask.analyses.change import change_over_visits
from voicedask.analyses.performance import beside_baselines, by_corrected_t, by_permutation, held_out_scores
from voicedask.analyses.ranking import rank_features
from voicedask.arrays import FloatArray
from voicedask.errors import InputError, listing
from voicedask.evaluation.protocol import study_splits
from voicedask.evaluation.replicates import permutation_null
from voicedask.evaluation.result import Result, describe
from voicedask.evaluation.significance import permutation_p
from voicedask.evaluation.splits import ALWAYS_TRAINS, Splits, checked_labels, person_codes, split_people
from voicedask.evaluation.validation import FixedPredictions, Model, Validation, cross_validate
from voicedask.models.choice import TunedModel, fit_on_everyone, study_model
from voicedask.models.linear import LinearModel
from voicedask.models.saved import SavedModel
from voicedask.settings.evaluation import Evaluation
from voicedask.settings.study import Study, configure

if TYPE_CHECKING:
    from voicedask.corpus.cohort import Cohort
    from voicedask.features.extraction import FeatureTable


@dataclass(frozen=True)
class PermutationTest:
    auc_mean: float
    auc_folds: FloatArray  # (repeats * folds,), repeat by repeat
    auc_pooled: float
    null: FloatArray  # (permutation,): `auc_mean` with the labels moved between people
    p_value: float


def permutation_test(
    X: ArrayLike,
    y: ArrayLike,
    permutations: int = 1000,
    folds: int = 5,
    repeats: int = 10,
    seed: int = 42,
    participants: ArrayLike | None = None,
) -> PermutationTest:
    """Cross-validate the default model on `X` (case, feature) and 0/1 labels `y`, and test its AUC against chance.

    Imputation of NaN, scaling, selection of 15 features and logistic regression are refitted in every fold of every
    permutation. Each row is one person, unless `participants` (case,) says whose it is.

    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> permutation_test(X, X[:, 0] > 0, permutations=99).p_value
    0.01
    """
    options = configure(permutations=permutations, folds=folds, repeats=repeats, seed=seed).evaluation
    values = np.asarray(X, np.float64)
    if values.ndim != 2:
        raise InputError(f"X must have a row per case and a column per feature, and has shape {values.shape}.")
    labels = checked_labels(y, len(values))
    splits, model = split_people(labels, participants, options.folds, options.repeats, options.seed), LinearModel()
    _require_a_varying_feature(values)
    observed = cross_validate(model, values, labels, splits)
    null = permutation_null(model, [values], labels, splits, options.permutations, options.seed)[:, 0]
    p_value = permutation_p(observed.mean, null)
    return PermutationTest(observed.mean, observed.fold_scores.ravel(), observed.pooled, null, p_value)


def compare_with_chance(table: "FeatureTable", cohort: "Cohort", study: Study, estimator: Any = None) -> Result:
    """Cross-validate the study's model, test it, give its interval, rank the features, and fit it for later use.

    `estimator` is any scikit-learn classifier, or a pair of one and its parameter grid. It takes the place of
    `--classifier`, with a tuned classifier's defaults.
    """
    if estimator is not None:
        if study.evaluation.regression:
            raise InputError("An estimator must be a classifier. Leave it out with task='regression'.")
        study = study.with_options(None, **study.evaluation.default_effort(tuned=True) | dict(study.given))
    options, model, splits = study.evaluation, study_model(study, estimator), study_splits(cohort, study)
    X, y = table.values.to_numpy(np.float64), np.asarray(cohort.y, np.float64)
    _require_a_varying_feature(X)
    validation = cross_validate(model, X, y, splits)
    predictions = validation.predictions
    # An official split's model never sees the people it is scored on, so its tests need only move their labels.
    tested = FixedPredictions(predictions[0], model.regression) if options.holdout else model
    summary = _design(model, splits, options, X.shape[1]) | study_intervals(model, X, y, splits, predictions, options)
    return (
        describe(cohort, study)
        | held_out_scores(cohort.cases, splits, validation, model.regression)
        | beside_baselines(y, splits, predictions, model.regression)
        | _test(tested, X, y, splits, validation, options)
        | change_over_visits(tested, X, cohort.cases, splits, predictions, options)
        | Result(
            summary,
            {"ranking": rank_features(table.values, y, splits.person)},
            notes=_notes(X, splits, validation),
            model=_final_model(model, table, splits, cohort, study),
        )
    )


def varies(values: ArrayLike) -> bool:
    """Say whether any column of `values` (case, feature) has two different finite values."""
    X = np.asarray(values, np.float64)
    finite = np.where(np.isfinite(X), X, np.nan)
    return bool((np.fmax.reduce(finite, axis=0) > np.fmin.reduce(finite, axis=0)).any())


def _require_a_varying_feature(X: FloatArray) -> None:
    if not varies(X):
        raise InputError(
            f"None of the {X.shape[1]} features differs between participants, so there is nothing to learn from. "
            "Look at their values with the features pipeline, and check --frames and --families."
        )


def _test(
    model: Model, X: FloatArray, y: FloatArray, splits: Splits, validation: Validation, options: Evaluation
) -> Result:
    """Return p_value and the name of its test: by permutation, or the corrected t where a tuned model has none."""
    if options.permutations:
        null = permutation_null(model, [X], y, splits, options.permutations, options.seed)
        return by_permutation(validation, null[:, 0])
    return by_corrected_t(validation, splits) if isinstance(model, TunedModel) else Result()


def _final_model(
    model: LinearModel | TunedModel, table: "FeatureTable", splits: Splits, cohort: "Cohort", study: Study
) -> SavedModel:
    """Return the model fitted on everyone; with an official split, on those who trained the model that was scored."""
    trains = splits.folds[0] == ALWAYS_TRAINS if study.evaluation.holdout else np.ones(len(splits.person), bool)
    cohort = cohort.without(~trains[cohort.recordings["case"]], "held out")
    person = person_codes(splits.person[trains], len(cohort.cases))
    return fit_on_everyone(model, table.values[trains].reset_index(drop=True), person, cohort, study)


def _design(model: LinearModel | TunedModel, splits: Splits, options: Evaluation, features: int) -> dict[str, Any]:
    """Return what was fitted, and on which splits, for the report's methods paragraph."""
    if isinstance(model, LinearModel):
        fitted = {"model": "ridge" if model.regression else "logistic", "selected": min(model.select, features)}
    else:
        fitted = {"model": model.name}
    scheme = "holdout" if options.holdout else "leave-out" if options.leave_out else "cross-validation"
    return {
        "task": options.task,
        "features": features,
        "scheme": scheme,
        "folds": splits.count,
        "repeats": splits.repeats,
    } | fitted


def _notes(X: FloatArray, splits: Splits, validation: Validation) -> list[str]:
    notes = []
    if unscored := int(np.isnan(validation.fold_scores).sum()):
        names = [name for name, score in zip(splits.names, validation.fold_scores[0], strict=False) if np.isnan(score)]
        notes.append(
            f"{unscored} of {validation.fold_scores.size} folds hold one class only, and count in the pooled score "
            "but not in the mean over folds" + (f": {listing(names)}." if names else ".")
        )
    if blank := len(np.unique(splits.person[~np.isfinite(X).any(axis=1)])):
        notes.append(f"Participants without any defined feature, who are scored with the training means: {blank}.")
    return notes
