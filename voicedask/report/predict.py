"""Topic: a saved model on new people, and its external validation."""

from typing import Any

from voicedask.evaluation.result import Result
from voicedask.report.chance import error_table, roc_figure
from voicedask.report.cohort import outcome, people
from voicedask.report.parts import ALPHA, Block, Section, Table, counted, interval, listed, number, p_phrase
from voicedask.report.screening import operating_sentence, operating_table

KINDS = {
    "logistic": "logistic regression",
    "ridge": "ridge regression",
    "estimator": "scikit-learn classifier",
    "network": "graph network",
}


def verdict(result: Result) -> list[str]:
    summary = result.summary
    if "applied" not in summary:
        return []
    applied = summary["applied"]
    if "external" not in summary:
        return [
            f"Predicted {outcome(Result(applied))} for {people(applied['predicted'])}: see predictions.csv.",
            "Nothing here shows how well the model does on these people. A prediction is not a diagnosis.",
        ]
    sentences = [_headline(result)]
    if (unseen := summary["external"].get("without_training")) is not None:
        sentences.append(f"Without those who were in training, the {_score(summary).upper()} is {number(unseen, 2)}.")
    if "operating_point" in summary:
        return [*sentences, operating_sentence(summary["operating_point"])]
    errors = number(summary["mae"], 2), number(summary["baseline"]["mae"], 2)
    return [*sentences, "Predictions miss by {} points on average, against {} for the training mean.".format(*errors)]


def _score(summary: dict[str, Any]) -> str:
    return "ccc" if summary["applied"]["threshold"] is None else "auc"


def _headline(result: Result) -> str:
    summary, score = result.summary, _score(result.summary)
    figure, p = f"{score.upper()} {number(summary[f'{score}_pooled'], 2)}", summary.get("p_value")
    if bounds := summary.get(f"{score}_interval"):
        figure += f" (95% interval {interval(bounds, 2)})"
    scored = people(summary["external"]["participants"])
    if seen := summary["applied"]["in_training"]:
        return f"Not an external validation, since training may have seen {people(seen)}: {figure} in {scored}."
    if p is None:
        return f"External validation in {scored}: {figure} for {outcome(result)}."
    claim = f"the model predicts {outcome(result)} above chance"
    claim = claim if p < ALPHA else f"no evidence that {claim}"
    return f"External validation in {scored}: {claim}, {figure}, {p_phrase(p)}."


def sections(result: Result) -> list[Section]:
    summary = result.summary
    if "applied" not in summary:
        return []
    blocks: list[Block] = [_model_sentence(summary["applied"])]
    if len(unfamiliar := result.tables.get("unfamiliar", ())):
        names = {"feature": "Feature", "far": "Far outside", "missing": "Missing"}
        caption = "How many cases lack a feature, or lie more than one SD beyond all its values in training."
        blocks.append(Table(result.tables["unfamiliar"].rename(columns=names), caption, folded=len(unfamiliar) > 10))
    if "external" not in summary:
        return [Section("The model", blocks)]
    scores: list[Block] = (
        [roc_figure(result), operating_table(result)] if "roc" in result.tables else [error_table(summary)]
    )
    return [Section("The model", blocks), Section("Validation", scores)]


def _model_sentence(applied: dict[str, Any]) -> str:
    inputs = counted(applied["features"], "channel" if applied["kind"] == "network" else "feature")
    families = f" ({listed(applied['families'])})" if applied["families"] else ""
    return (
        f"The model is a {KINDS[applied['kind']]} of {outcome(Result(applied))} on {inputs}{families}, which the "
        f"{applied['pipeline']} pipeline trained on {people(applied['trained_on'])}."
    )


def methods(result: Result) -> list[str]:
    if "applied" not in result.summary:
        return []
    sentences = [_model_sentence(result.summary["applied"]), "It was applied without refitting or recalibration."]
    if "null" in result.arrays:
        sentences.append(f"Its score was tested with {len(result.arrays['null']):,} permutations of the labels.")
    if f"{_score(result.summary)}_interval" in result.summary:
        sentences.append("Intervals hold the middle 95% of bootstrap resamples of participants.")
    return sentences
