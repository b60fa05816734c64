"""Topic: a model's cross-validated score, its test against chance and its interval."""

from typing import Any

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.evaluation.significance import ALPHA
from voicedask.report import charts
from voicedask.report.parts import Block, Caution, Figure, Section, Table
from voicedask.report.words import counted, interval, number, outcome, p_phrase, people, percent, pooled, score_of
from voicedask.settings.evaluation import USUAL_EFFORT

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


def verdict(result: Result) -> list[str]:
    summary = result.summary
    p, best = summary.get("p_value"), summary.get("comparison", {}).get("best")
    sentences = [
        headline(summary, f"the {best} features" if best else "speech features", "predict"),
        pooled_sentence(summary),
    ]
    if p is not None and p >= ALPHA:
        sentences.append("That does not show that there is no effect: a weak one can go unseen in a sample this size.")
    if "mae" in summary:
        sentences.append(error_sentence(summary))
    if change := summary.get("change"):
        sentences.append(_change_sentence(change))
    return sentences


def headline(summary: dict[str, Any], subject: str, verb: str, where: str = "") -> str:
    """Say whether `subject` does what `verb` says above chance. The p-value alone decides."""
    (key, name, _), p, target = score_of(summary), summary.get("p_value"), outcome(summary) + where
    figure = f"{'mean ' * (len(summary[f'{key}_folds']) > 1)}{name} {number(summary[f'{key}_mean'], 2)}"
    opening = subject[0].upper() + subject[1:]
    if p is None:
        return f"{opening}: {figure} for {target}. That was not tested against chance."
    tried = len(summary.get("comparison", {}).get("families", ()))
    figure += f", {p_phrase(p)}" + f" corrected for trying {tried} families" * (tried > 1)
    if p < ALPHA:
        return f"{opening} {verb} {target} above chance: {figure}."
    return f"No evidence that {subject} {verb} {target}: {figure}."


def pooled_sentence(summary: dict[str, Any]) -> str:
    """Give the pooled score and its interval, and say who was scored."""
    scored, settings = people(summary["scored_participants"]), summary["settings"]
    if settings.get("holdout"):
        who = f"In the {scored} of the official {settings['holdout']} split"
    elif settings.get("leave_out"):
        who = f"Pooled over {scored}, each {settings['leave_out']} scored by a model that never saw it"
    else:
        who = f"Pooled over {scored}, each scored by a model that never saw them"
    sentence = f"{who}, the {score_of(summary).name} is {pooled(summary)}."
    low, high = summary.get("auc_interval") or (0, 1)
    return sentence + " That interval understates the doubt: every resample had the same AUC." * (low == high)


def error_sentence(summary: dict[str, Any]) -> str:
    return (
        f"Predictions miss by {number(summary['mae'], 2)} points on average, against "
        f"{number(summary['baseline']['mae'], 2)} for always predicting the training mean."
    )


def _change_sentence(change: dict[str, Any]) -> str:
    p, figures = change.get("p_value"), f"r = {number(change['correlation'], 2)} in {people(change['people'])}"
    if p is None:
        return f"Changes in a person's prediction against changes in their score, untested: {figures}."
    claim = "A person's prediction follows" if p < ALPHA else "No evidence that a person's prediction follows"
    return f"{claim} their own score from visit to visit: {figures}, {p_phrase(p)}."


def weaknesses(result: Result) -> list[str]:
    summary, found = result.summary, []
    if summary["settings"].get("preset") and summary["scheme"] == "cross-validation" and summary["repeats"] == 1:
        found.append("The people are split into folds once. In a small cohort, another seed can move the AUC by 0.1.")
    return found + too_narrow(summary)


def too_narrow(summary: dict[str, Any]) -> list[str]:
    """Return the weakness of an interval from fixed predictions, unless their model never saw these people."""
    return [TOO_NARROW] * (summary.get("interval_method") == "fixed" and not summary["settings"].get("holdout"))


def sections(result: Result) -> list[Section]:
    summary, score = result.summary, score_of(result.summary).key
    blocks: list[Block] = [roc_figure(result) if score == "auc" else _agreement_figure(result)]
    if "null" in result.arrays:
        blocks.append(_null_figure(result))
    blocks += [reading_note(result), _interval_figure(result), *_folds(result)]
    blocks.append(_decision_table(result) if score == "auc" else error_table(summary))
    return [Section("Performance against chance", blocks)]


def reading_note(result: Result) -> str | Caution:
    """Say which figure the test and the interval belong to; as a caution where they disagree about chance."""
    score, name, chance = score_of(result.summary)
    bounds, p = result.summary.get(f"{score}_interval"), result.summary.get("p_value")
    if bounds and p is not None and (bounds[0] > chance) != (p < ALPHA):
        return Caution(
            "The interval and the p-value disagree about chance. They answer different questions: the test decides "
            "whether there is an effect, and the interval says how well its size is known."
        )
    return (
        f"The mean {name} averages the folds' own scores, and is what a test uses. The pooled {name} "
        "scores all held-out predictions together, and is what an interval belongs to."
    )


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
    (score, name, _), null = score_of(result.summary), result.arrays["null"]
    best = "best family's " * ("comparison" in result.summary)
    return charts.histogram(
        "null_distribution",
        f"What chance looks like: the {best}mean {name} after each of {counted(len(null), 'shuffle')} of "
        f"the labels between people ({p_phrase(result.summary['p_value'])}).",
        null,
        xlabel=f"{name}, mean of folds",
        ylabel="Permutations",
        marks={"Observed": result.summary[f"{score}_mean"]},
    )


def _interval_figure(result: Result) -> Figure:
    summary, (score, name, chance) = result.summary, score_of(result.summary)
    bounds, folds = summary.get(f"{score}_interval"), result.tables["folds"][score]
    several = len(folds) > 1

    def draw(axes: Any) -> None:
        axes.axvline(chance, **charts.REFERENCE)
        if bounds:
            axes.hlines(0, *bounds, color=charts.BLUE, linewidth=2.5)
        axes.plot(summary[f"{score}_pooled"], 0, "o", color=charts.BLUE, markersize=8, clip_on=False, zorder=3)
        if several:
            spread = 0.75 + 0.5 * folds.index.to_numpy() / (len(folds) - 1)
            axes.plot(folds, spread, "o", color=charts.GREY, alpha=0.6, clip_on=False, zorder=3)
        axes.set_yticks(range(1 + several), ["Pooled", "Each fold"][: 1 + several])
        axes.set(xlabel=name, xlim=(0 if score == "auc" else -1, 1), ylim=(0.6 + several, -0.6))
        axes.grid(False, axis="y")

    caption = f"The pooled {name}" + (f" with its 95% interval, {interval(bounds)}" if bounds else "")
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
    summary = result.summary
    return [_model_sentence(summary), scheme_sentence(summary, summary["settings"]), *inference_sentences(result)]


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


def scheme_sentence(design: dict[str, Any], settings: dict[str, Any]) -> str:
    """Say who was held out. `design` has the numbers of folds and repeats."""
    if holdout := settings.get("holdout"):
        trained = "train split" if holdout == "dev" else "train and dev splits"
        return f"The model was trained on the official {trained} and scored on the {holdout} split."
    if settings.get("leave_out"):
        return f"Each of the {design['folds']} values of {settings['leave_out']} was held out in turn."
    repeated = f", repeated {design['repeats']} times" if design["repeats"] > 1 else ""
    return (
        f"Performance was estimated by stratified {design['folds']}-fold cross-validation over "
        f"participants{repeated} (seed {settings['seed']})."
    )


def inference_sentences(result: Result) -> list[str]:
    """Say where the p-value and the interval come from."""
    summary, settings, sentences = result.summary, result.summary["settings"], []
    score = score_of(summary).name
    if summary.get("test") == "permutation":
        moved = "against fixed predictions" if settings.get("holdout") else "refitting every step"
        sentences.append(
            f"The mean {score} over folds was tested one-sided with {len(result.arrays['null']):,} permutations "
            f"of the labels between participants, {moved}; p = (b + 1) / (m + 1)."
        )
    elif "test" in summary:
        sentences.append(f"The folds' {score}s were tested against 0.5 with the one-sided corrected resampled t test.")
    # The screener asks for none by default, and still resamples an official split.
    resamples = f"{settings['resamples'] or USUAL_EFFORT['resamples']:,} bootstrap resamples of participants"
    if method := summary.get("interval_method"):
        source = {
            "refitted": f"is a normal interval from {resamples}, in each of which the model was refitted",
            "fixed": f"holds the middle 95% of {resamples}, with their predictions fixed",
            "corrected t": "comes from the corrected t distribution of the folds' scores",
        }[method]
        sentences.append(f"The 95% interval of the pooled {score} {source}.")
    return sentences
