"""Topic: a model's cross-validated score, its test against chance and its interval."""

from typing import Any

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report import charts
from voicedask.report.cohort import outcome, people
from voicedask.report.parts import (
    ALPHA,
    Block,
    Caution,
    Figure,
    Section,
    Table,
    counted,
    interval,
    number,
    p_phrase,
    percent,
)

CLASSIFIERS = {"svm": "a support vector machine", "forest": "a random forest", "boosting": "gradient boosting"}
DECISIONS = {
    "rule": "Threshold",
    "f1": "F1",
    "f1_negative": "F1, negative",
    "macro_f1": "Macro F1",
    "precision": "Precision",
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "balanced_accuracy": "Balanced accuracy",
}
TOO_NARROW = (
    "The interval resamples fixed cross-validated predictions. That leaves out how much the model would change in "
    "another sample, so the interval is too narrow."
)


def _applies(result: Result) -> bool:
    return "scheme" in result.summary


def _score(summary: dict[str, Any]) -> str:
    return "ccc" if summary["task"] == "regression" else "auc"


def verdict(result: Result) -> list[str]:
    if not _applies(result):
        return []
    summary = result.summary
    score, p = _score(summary), summary.get("p_value")
    figure = f"{'mean ' * (summary['folds'] > 1)}{score.upper()} {number(summary[f'{score}_mean'], 2)}"
    opening = f"The {summary['comparison']['best']} features" if "comparison" in summary else "Speech features"
    if p is None:
        headline = f"{opening} reach {figure} for {outcome(result)}. That was not tested against chance."
    elif p < ALPHA:
        headline = f"{opening} predict {outcome(result)} above chance: {figure}, {p_phrase(p)}."
    else:
        headline = f"No evidence that speech features predict {outcome(result)}: {figure}, {p_phrase(p)}."
    sentences = [headline, _pooled_sentence(summary)]
    if p is not None and p >= ALPHA:
        sentences.append("That does not show that there is no effect: a weak one can go unseen in a sample this size.")
    if score == "ccc":
        sentences.append(
            f"Predictions miss by {number(summary['mae'], 2)} points on average, against "
            f"{number(summary['baseline']['mae'], 2)} for always predicting the training mean."
        )
    if change := summary.get("change"):
        sentences.append(_change_sentence(change))
    return sentences


def _pooled_sentence(summary: dict[str, Any]) -> str:
    score, settings = _score(summary), summary["settings"]
    scored = {
        "cross-validation": "each scored by a model that never saw them",
        "leave-out": f"each {settings.get('leave_out')} scored by a model that never saw it",
        "holdout": f"the official {settings.get('holdout')} split",
    }[summary["scheme"]]
    bounds = summary.get(f"{score}_interval")
    return (
        f"Pooled over {people(summary['scored_participants'])}, {scored}, the {score.upper()} is "
        + number(summary[f"{score}_pooled"], 2)
        + (f" (95% interval {interval(bounds, 2)})." if bounds else ".")
    )


def _change_sentence(change: dict[str, Any]) -> str:
    p, figures = change.get("p_value"), f"r = {number(change['correlation'], 2)} in {people(change['people'])}"
    if p is None:
        return f"Changes in a person's prediction against changes in their score, untested: {figures}."
    claim = "A person's prediction follows" if p < ALPHA else "No evidence that a person's prediction follows"
    return f"{claim} their own score from visit to visit: {figures}, {p_phrase(p)}."


def weaknesses(result: Result) -> list[str]:
    if not _applies(result) or result.summary["scheme"] == "holdout":
        return []
    summary, found = result.summary, []
    if summary["settings"].get("preset") and summary["scheme"] == "cross-validation" and summary["repeats"] == 1:
        found.append("The people are split into folds once. In a small cohort, another seed can move the AUC by 0.1.")
    if summary.get("interval_method") == "fixed":
        found.append(TOO_NARROW)
    return found


def sections(result: Result) -> list[Section]:
    if not _applies(result):
        return []
    summary, score = result.summary, _score(result.summary)
    blocks: list[Block] = [roc_figure(result) if score == "auc" else _agreement_figure(result)]
    if "null" in result.arrays:
        blocks.append(_null_figure(result))
    blocks += [reading_note(result, score), _interval_figure(result), *_folds(result)]
    blocks.append(_decision_table(result) if score == "auc" else error_table(summary))
    return [Section("Performance against chance", blocks)]


def reading_note(result: Result, score: str = "auc") -> str | Caution:
    """Say which figure the test and the interval belong to; as a caution where they disagree about chance."""
    bounds, p = result.summary.get(f"{score}_interval"), result.summary.get("p_value")
    if bounds and p is not None and (bounds[0] > _chance(score)) != (p < ALPHA):
        return Caution(
            "The interval and the p-value disagree about chance. They answer different questions: the test decides "
            "whether there is an effect, and the interval says how well its size is known."
        )
    return (
        f"The mean {score.upper()} averages the folds' own scores, and is what a test uses. The pooled {score.upper()} "
        "scores all held-out predictions together, and is what an interval belongs to."
    )


def _chance(score: str) -> float:
    return 0.5 if score == "auc" else 0.0


def roc_figure(result: Result) -> Figure:
    """Draw the result's table `roc`."""
    roc = result.tables["roc"]
    repeats = len(result.summary.get("auc_repeats", ()))
    return charts.against_diagonal(
        "roc",
        "ROC curve of the predictions for held-out people"
        + (f", averaged over {repeats} repeats" if repeats > 1 else "")
        + f"; its area is {number(result.summary['auc_pooled'])}. The diagonal is chance.",
        {"ROC": (roc["false_positive_rate"], roc["true_positive_rate"])},
        xlabel="False positive rate",
        ylabel="True positive rate",
    )


def _agreement_figure(result: Result) -> Figure:
    bins = result.tables["agreement"]
    predicted = bins["predicted"]
    return charts.lines(
        "agreement",
        "Observed against predicted score, in bins of at least five people. The band is one SD of the observed scores.",
        {"Observed": (predicted, bins["observed"]), "Perfect agreement": (predicted, predicted)},
        bands={"Observed": (bins["observed"] - bins["observed_sd"], bins["observed"] + bins["observed_sd"])},
        xlabel="Predicted score",
        ylabel="Observed score",
        markers=True,
    )


def _null_figure(result: Result) -> Figure:
    score, null = _score(result.summary), result.arrays["null"]
    best = "best family's " * ("comparison" in result.summary)
    return charts.histogram(
        "null_distribution",
        f"What chance looks like: the {best}mean {score.upper()} after each of {counted(len(null), 'shuffle')} of "
        f"the labels between people ({p_phrase(result.summary['p_value'])}).",
        null,
        xlabel=f"{score.upper()}, mean of folds",
        ylabel="Permutations",
        marks={"Observed": result.summary[f"{score}_mean"]},
    )


def _interval_figure(result: Result) -> Figure:
    summary, score = result.summary, _score(result.summary)
    pooled, folds = summary[f"{score}_pooled"], result.tables["folds"][score]
    bounds = summary.get(f"{score}_interval")
    several = len(folds) > 1

    def draw(axes: Any) -> None:
        axes.axvline(_chance(score), **charts.REFERENCE)
        if bounds:
            axes.hlines(0, *bounds, color=charts.BLUE, linewidth=2.5)
        axes.plot(pooled, 0, "o", color=charts.BLUE, markersize=8, clip_on=False, zorder=3)
        if several:
            spread = 0.75 + 0.5 * folds.index.to_numpy() / (len(folds) - 1)
            axes.plot(folds, spread, "o", color=charts.GREY, alpha=0.6, clip_on=False, zorder=3)
        axes.set_yticks(range(1 + several), ["Pooled", "Each fold"][: 1 + several])
        axes.set(xlabel=score.upper(), xlim=(0 if score == "auc" else -1, 1), ylim=(0.6 + several, -0.6))
        axes.grid(False, axis="y")

    caption = f"The pooled {score.upper()}" + (f" with its 95% interval, {interval(bounds)}" if bounds else "")
    caption += ", and each fold's own" if several else ""
    return Figure("interval", f"{caption}. The dotted line is chance.", draw, height=1.3 + 0.6 * several)


def _folds(result: Result) -> list[Table]:
    if result.summary["scheme"] != "leave-out":
        return []
    column = result.summary["settings"]["leave_out"]
    folds = result.tables["folds"].drop(columns=["repeat", "fold"]).rename(columns=str.upper)
    return [Table(folds.rename(columns={"NAME": column, "PEOPLE": "People"}), f"Each {column}, held out in turn.")]


def _decision_table(result: Result) -> Table:
    decisions = result.tables["decisions"]
    share = percent(decisions["threshold"].iloc[0])
    rules = {"training share": f"Share of positives ({share})", "everyone positive": "Call everyone positive"}
    shown = decisions.assign(rule=decisions["rule"].replace(rules))[list(DECISIONS)].rename(columns=DECISIONS)
    return Table(
        shown,
        "Calling a person positive from a probability threshold up. No threshold was tuned on the scored people; "
        "the last row is what F1 gives for free.",
    )


def error_table(summary: dict[str, Any]) -> Table:
    names = {"mae": "Mean absolute error", "rmse": "Root mean squared error", "ccc": "Concordance (CCC)"}
    rows = [
        (label, summary[name], bounds and interval(bounds), summary["baseline"][name])
        for name, label in names.items()
        for bounds in [summary.get(f"{name}_interval")]
    ]
    columns = ["Score", "Speech features", "95% interval", "Training mean"]
    return Table(pd.DataFrame(rows, columns=columns), "The model beside always predicting the training mean.")


def methods(result: Result) -> list[str]:
    if not _applies(result):
        return []
    summary, settings = result.summary, result.summary["settings"]
    score = _score(summary).upper()
    return [_model_sentence(summary), _scheme_sentence(summary, settings), *_inference(result, score, settings)]


def _model_sentence(summary: dict[str, Any]) -> str:
    model = summary["model"]
    if "selected" not in summary:
        tuned = f"{CLASSIFIERS[model]} was tuned by grid search" if model in CLASSIFIERS else f"a {model} was fitted"
        return f"Within each training set, missing values were imputed, features were scaled and {tuned}."
    fitted = "L2-regularised logistic regression (C = 1)"
    if model == "ridge":
        fitted = "ridge regression, whose penalty was chosen by inner cross-validation"
    kept = f"the {summary['selected']} of {summary['features']:,} with the highest F statistic"
    return (
        "Within each training set, missing values were replaced by the mean, features were standardised, and "
        f"{kept if summary['selected'] < summary['features'] else 'all'} entered {fitted}."
    )


def _scheme_sentence(summary: dict[str, Any], settings: dict[str, Any]) -> str:
    if summary["scheme"] == "holdout":
        trained = "train split" if settings["holdout"] == "dev" else "train and dev splits"
        return f"The model was trained on the official {trained} and scored on the {settings['holdout']} split."
    if summary["scheme"] == "leave-out":
        return f"Each of the {summary['folds']} values of {settings['leave_out']} was held out in turn."
    repeated = f", repeated {summary['repeats']} times" if summary["repeats"] > 1 else ""
    return (
        f"Performance was estimated by stratified {summary['folds']}-fold cross-validation over "
        f"participants{repeated} (seed {settings['seed']})."
    )


def _inference(result: Result, score: str, settings: dict[str, Any]) -> list[str]:
    summary, sentences = result.summary, []
    if summary.get("test") == "permutation":
        moved = "against fixed predictions" if summary["scheme"] == "holdout" else "refitting every step"
        sentences.append(
            f"The mean {score} over folds was tested one-sided with {len(result.arrays['null']):,} permutations "
            f"of the labels between participants, {moved}; p = (b + 1) / (m + 1)."
        )
    elif "test" in summary:
        sentences.append(f"The folds' {score}s were tested against 0.5 with the one-sided corrected resampled t test.")
    resamples = f"{settings['resamples']:,} bootstrap resamples of participants"
    if method := summary.get("interval_method"):
        source = {
            "refitted": f"is a normal interval from {resamples}, in each of which the model was refitted",
            "fixed": f"holds the middle 95% of {resamples}, with their predictions fixed",
            "corrected t": "comes from the corrected t distribution of the folds' scores",
        }[method]
        sentences.append(f"The 95% interval of the pooled {score} {source}.")
    return sentences
