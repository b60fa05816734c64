"""Topic: a saved model on new people, and its external validation."""

from typing import Any

from voicedask.evaluation.result import Result
from voicedask.evaluation.significance import ALPHA
from voicedask.report.chance import error_sentence, error_table, roc_figure
from voicedask.report.parts import Block, Section, Table
from voicedask.report.screening import operating_sentence, operating_table
from voicedask.report.words import counted, listed, number, outcome, p_phrase, people, pooled, score_of

KINDS = {
    "logistic": "logistic regression",
    "ridge": "ridge regression",
    "estimator": "scikit-learn classifier",
    "network": "graph network",
}


def verdict(result: Result) -> list[str]:
    summary = result.summary
    applied = summary["applied"]
    if "external" not in summary:
        return [
            f"Predicted {outcome(applied)} for {people(applied['predicted'])}: see predictions.csv.",
            *_own_result(applied),
            "Nothing here shows how well the model does on these people. A prediction is not a diagnosis.",
        ]
    sentences = [_headline(result)]
    if (unseen := summary["external"].get("without_training")) is not None:
        sentences.append(f"Without those who were in training, the {score_of(summary).name} is {number(unseen, 2)}.")
    point = summary.get("operating_point")
    return [*sentences, operating_sentence(point) if point else error_sentence(summary)]


def _own_result(applied: dict[str, Any]) -> list[str]:
    """Say how the model fared in the study that trained it, if it keeps that."""
    if not (own := applied.get("own_result")):
        return []
    (key, name, _), p = score_of(own), own.get("p_value")
    tested = "untested" if p is None else f"{'above' if p < ALPHA else 'not shown to be above'} chance ({p_phrase(p)})"
    doubt = f", and {listed(own['explained_by'])} could explain that" if own["explained_by"] else ""
    return [f"In its own study the model reached {name} {number(own[f'{key}_mean'], 2)}, {tested}{doubt}."]


def _headline(result: Result) -> str:
    summary = result.summary
    figure, p = f"{score_of(summary).name} {pooled(summary)}", summary.get("p_value")
    scored = people(summary["external"]["participants"])
    if seen := summary["applied"]["in_training"]:
        return f"Not an external validation, since training may have seen {people(seen)}: {figure} in {scored}."
    if p is None:
        return f"External validation in {scored}: {figure} for {outcome(result.summary)}."
    claim = f"the model predicts {outcome(result.summary)} above chance"
    claim = claim if p < ALPHA else f"no evidence that {claim}"
    return f"External validation in {scored}: {claim}, {figure}, {p_phrase(p)}."


def sections(result: Result) -> list[Section]:
    summary, applied = result.summary, result.summary["applied"]
    blocks: list[Block] = [" ".join([_model_sentence(applied), *_own_result(applied)])]
    if applied["threshold"] is not None:
        blocks.append(f"It calls a person positive from a probability of {number(applied['threshold'], 2)} up.")
    if len(unfamiliar := result.tables.get("unfamiliar", ())):
        names = {"feature": "Feature", "far": "Far outside", "missing": "Missing"}
        far = "two SDs" if applied["kind"] == "network" else "one SD"
        caption = f"How many cases lack a feature, or lie more than {far} beyond all its values in training."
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
        f"The model is a {KINDS[applied['kind']]} of {outcome(applied)} on {inputs}{families}, which the "
        f"{applied['pipeline']} pipeline trained on {people(applied['trained_on'])}."
    )


def methods(result: Result) -> list[str]:
    sentences = [_model_sentence(result.summary["applied"]), "It was applied without refitting or recalibration."]
    if "null" in result.arrays:
        sentences.append(f"Its score was tested with {len(result.arrays['null']):,} permutations of the labels.")
    if f"{score_of(result.summary).key}_interval" in result.summary:
        sentences.append("Intervals hold the middle 95% of bootstrap resamples of participants.")
    return sentences
