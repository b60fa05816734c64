"""What out-of-fold predictions amount to: scores, curves and tables. Nothing here fits a model."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from voicedask.analyses.bootstrap import reported_metrics
from voicedask.arrays import FloatArray
from voicedask.evaluation.metrics import confusion_matrix, confusion_scores, roc_curve
from voicedask.evaluation.result import FEWEST_SHOWN, Result
from voicedask.evaluation.significance import corrected_t_test, permutation_p, too_few_permutations
from voicedask.evaluation.splits import ALWAYS_TRAINS, Splits
from voicedask.evaluation.validation import Validation

ROC_STEPS = 1000
CELLS = ("true_negatives", "false_positives", "false_negatives", "true_positives")


def held_out_scores(cases: pd.DataFrame, splits: Splits, validation: Validation, regression: bool = False) -> Result:
    """Return the scores of a cross-validation of `cases` (a cohort's), its folds and, privately, each prediction."""
    y, predictions = cases["label"].to_numpy(np.float64), validation.predictions
    summary = score_summary(validation, regression)
    summary["scored_participants"] = len(np.unique(splits.person[splits.folds[0] != ALWAYS_TRAINS]))
    tables = {"folds": _fold_table(y, splits, validation, regression)}
    if not regression:
        tables["roc"] = roc_table(y, predictions)
    return Result(summary, tables, {"predictions": _prediction_table(cases, splits, predictions, regression)})


def beside_baselines(y: FloatArray, splits: Splits, predictions: FloatArray, regression: bool) -> Result:
    """Return the errors beside the training mean's, or the decisions beside calling everyone positive."""
    baseline = _training_means(y, splits)
    if regression:
        agreement = agreement_table(y, predictions.mean(axis=0), splits)
        return Result(error_summary(y, predictions, baseline), {"agreement": agreement})
    # A rare class seldom reaches probability 0.5, so the headline threshold is its share of the training people.
    rules = {"training share": baseline, "0.5": np.array(0.5), "everyone positive": np.array(0.0)}
    decisions = [{"rule": rule} | _decision_scores(y, predictions, level) for rule, level in rules.items()]
    positive = len(np.unique(splits.person[y == 1]))
    summary = {"decision": decisions[0], "f1": decisions[0]["f1"], "positive_participants": positive}
    return Result(summary, {"decisions": pd.DataFrame(decisions)})


def error_summary(y: FloatArray, predictions: FloatArray, baseline: FloatArray) -> dict[str, Any]:
    """Return the CCC, MAE and RMSE of `predictions`, and under "baseline" those of `baseline`."""
    own, plain = (
        {name: float(metric(y, values).mean()) for name, metric in reported_metrics(regression=True).items()}
        for values in (predictions, baseline)
    )
    return {**own, "baseline": plain}


def by_permutation(validation: Validation, null: FloatArray) -> Result:
    """Return the test of the mean score against its `null`, shape (permutation,)."""
    summary = {"p_value": permutation_p(validation.mean, null), "test": "permutation"}
    return Result(summary, arrays={"null": null}, warnings=too_few_permutations(len(null)))


def by_corrected_t(validation: Validation, splits: Splits) -> Result:
    """Return the test of the folds' AUCs against 0.5, for a model that is too slow to refit on permutations."""
    t, p_value = corrected_t_test(validation.fold_scores - 0.5, splits.test_to_train)
    if np.isnan(p_value):
        return Result(notes=["The folds' AUCs do not vary, so the t test gives no p-value. Use --permutations."])
    return Result({"p_value": p_value, "test": "corrected t", "t": t})


def score_summary(validation: Validation, regression: bool = False) -> dict[str, Any]:
    """Return auc_folds, auc_mean, auc_pooled and auc_repeats; in regression the same of the CCC."""
    name = "ccc" if regression else "auc"
    return {
        f"{name}_folds": validation.fold_scores.ravel().tolist(),
        f"{name}_mean": validation.mean,
        f"{name}_pooled": validation.pooled,
        f"{name}_repeats": validation.repeat_scores.tolist(),
    }


def _prediction_table(cases: pd.DataFrame, splits: Splits, predictions: FloatArray, regression: bool) -> pd.DataFrame:
    """Return a row per scored case and repeat: participant, repeat, fold, label, probability (or prediction), visit."""
    repeat, case = np.nonzero(splits.folds != ALWAYS_TRAINS)
    table = pd.DataFrame(
        {
            "participant": cases["participant"].to_numpy()[case],
            "repeat": repeat,
            "fold": splits.folds[repeat, case],
            "label": cases["label"].to_numpy(float if regression else int)[case],
            "prediction" if regression else "probability": predictions[repeat, case],
        }
    )
    return table.assign(visit=cases["visit"].to_numpy()[case]) if (cases["visit"] != "").any() else table


def _fold_table(y: FloatArray, splits: Splits, validation: Validation, regression: bool) -> pd.DataFrame:
    """Return a row per repeat and fold: its name where it has one, its number of people, and its scores."""
    repeat, fold = np.indices(validation.fold_scores.shape).reshape(2, -1)
    table = pd.DataFrame({"repeat": repeat, "fold": fold})
    if splits.names:
        table["name"] = splits.names
    table["people"] = (splits.folds[:, splits.first_case, None] == np.arange(splits.count)).sum(axis=1).ravel()
    for name, metric in reported_metrics(regression).items():
        table[name] = metric(y, validation.predictions, groups=splits.folds).ravel()
    if regression:  # A tiny fold's errors are somebody's own.
        table.loc[table["people"] < FEWEST_SHOWN, ["mae", "rmse"]] = np.nan
    return table


def _training_means(y: FloatArray, splits: Splits) -> FloatArray:
    """Return the mean label of the cases that train each case's model, shape (repeat, case); NaN if it only trains."""
    means = np.full(splits.folds.shape, np.nan)
    for split, (train, test) in enumerate(splits.pairs()):
        means[split // splits.count, test] = y[train].mean()
    return means


def _decision_scores(y: FloatArray, probabilities: FloatArray, threshold: FloatArray) -> dict[str, float]:
    """Score the decision `probabilities >= threshold`, from the mean confusion matrix of the repeats."""
    scored = ~np.isnan(probabilities)
    labels, levels = (np.broadcast_to(values, scored.shape)[scored] for values in (y, threshold))
    matrix = confusion_matrix(labels, probabilities[scored] >= levels) / len(probabilities)
    scores = confusion_scores(matrix)
    return {
        "threshold": float(levels.mean()),
        "f1": float(scores.f1[1]),
        "f1_negative": float(scores.f1[0]),
        "macro_f1": scores.macro_f1,
        "precision": float(scores.precision[1]),
        "recall": float(scores.recall[1]),
        "specificity": float(scores.recall[0]),
        "accuracy": scores.accuracy,
        "balanced_accuracy": scores.balanced_accuracy,
        **dict(zip(CELLS, matrix.ravel().tolist(), strict=True)),
    }


def roc_table(y: ArrayLike, predictions: ArrayLike) -> pd.DataFrame:
    """Return the mean of the repeats' ROC curves, whose area is the pooled AUC. `predictions` is (repeat, case)."""
    labels = np.asarray(y)
    curves = [roc_curve(labels[~np.isnan(row)], row[~np.isnan(row)])[:2] for row in np.atleast_2d(predictions)]
    corners = np.unique(np.concatenate([false for false, _ in curves]))
    if len(corners) > ROC_STEPS:
        corners = np.linspace(0, 1, ROC_STEPS)
    either_side = (corners[:, None] + [-1e-12, 1e-12]).ravel()  # The foot and the top of each vertical step.
    true = np.mean([np.interp(either_side, false, true, left=0, right=1) for false, true in curves], axis=0)
    points = pd.DataFrame({"false_positive_rate": np.repeat(corners, 2), "true_positive_rate": true.round(9)})
    return points.drop_duplicates(ignore_index=True)


def agreement_table(y: FloatArray, predicted: FloatArray, splits: Splits) -> pd.DataFrame:
    """Return the mean predicted and observed score in up to ten bins of people, in order of prediction."""
    people = pd.DataFrame({"predicted": predicted, "observed": y}).groupby(splits.person).mean().dropna()
    people = people.sort_values("predicted")
    bins = np.arange(len(people)) * min(10, len(people) // FEWEST_SHOWN) // len(people)
    table = people.groupby(bins).agg(
        predicted=("predicted", "mean"),
        observed=("observed", "mean"),
        observed_sd=("observed", "std"),
        people=("observed", "size"),
    )
    return table[table["people"] >= FEWEST_SHOWN].reset_index(drop=True)
