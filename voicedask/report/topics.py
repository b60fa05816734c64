"""The table of topics, and what they have to say about a result.

A topic is a module with any of `verdict`, `weaknesses`, `methods` (each a list of sentences) and `sections`.
Each takes a result, and returns an empty list where the result lacks its data.
"""

from importlib import import_module
from typing import Any, Literal

from voicedask.evaluation.result import Result
from voicedask.report.parts import TITLES, listed

TOPICS = ("simulate", "cohort", "features", "chance", "compare", "ranking", "correlations", "audit", "study", "papers")
# Methods are told from the data onwards, but a verdict starts with what an analysis found.
CAVEATS = ("audit", "features")


def gather(part: Literal["verdict", "weaknesses", "methods", "sections"], result: Result) -> list[Any]:
    """Return that part of every topic, in the table's order."""
    names = sorted(TOPICS, key=lambda name: part == "verdict" and name in CAVEATS and 1 + CAVEATS.index(name))
    topics = (import_module(f"voicedask.report.{name}") for name in names)
    return [item for topic in topics if hasattr(topic, part) for item in getattr(topic, part)(result)]


def findings(result: Result) -> list[str]:
    """Return the verdict's sentences, headline first. Whatever else can explain the result is the headline."""
    sentences = gather("verdict", result)
    if parts := parts_of(result):
        (_, first), *others = parts.items()
        headlines = [f"{TITLES[name]}. {sentence}" for name, part in others for sentence in findings(part)[:1]]
        return findings(first) + headlines + sentences
    if causes := result.summary.get("explained_by"):
        sentences.insert(0, f"Not evidence of a speech biomarker: {listed(causes)} could explain this result.")
    return sentences


def parts_of(result: Result) -> dict[str, Result]:
    """Return the analyses of a whole study by name, and none for any other result."""
    return getattr(result, "parts", {})
