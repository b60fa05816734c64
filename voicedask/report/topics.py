"""The table of topics, and what they have to say about a result.

A topic is a module with any of `verdict`, `weaknesses`, `methods` (each a list of sentences) and `sections`.
Each takes a result, and returns an empty list where the result lacks its data.
"""

from importlib import import_module
from typing import Any, Literal

from voicedask.evaluation.result import Result
from voicedask.report.parts import listed

TOPICS = (
    "simulate",
    "cohort",
    "features",
    "compare",
    "chance",
    "screening",
    "predict",
    "gcnn",
    "correlations",
    "ranking",
    "audit",
    "clinical",
    "study",
    "papers",
)
# A page is told from the data onwards. A verdict starts with what was found, and ends with caveats.
VERDICT_RANK = {"chance": -1, "audit": 1, "features": 2}


def gather(part: Literal["verdict", "weaknesses", "methods", "sections"], result: Result) -> list[Any]:
    """Return that part of every topic."""
    names = sorted(TOPICS, key=lambda name: VERDICT_RANK.get(name, 0)) if part == "verdict" else TOPICS
    topics = (import_module(f"voicedask.report.{name}") for name in names)
    return [item for topic in topics if hasattr(topic, part) for item in getattr(topic, part)(result)]


def findings(result: Result) -> list[str]:
    """Return the verdict's sentences, headline first. Whatever else can explain the result is the headline.

    A whole study's verdict is that of its first analysis.
    """
    sentences = gather("verdict", result)
    if parts := parts_of(result):
        return list(dict.fromkeys(findings(next(iter(parts.values()))) + sentences))
    if causes := result.summary.get("explained_by"):
        sentences.insert(0, f"Not evidence of a speech biomarker: {listed(causes)} could explain this result.")
    return sentences


def parts_of(result: Result) -> dict[str, Result]:
    """Return the analyses of a whole study by name, and none for any other result."""
    return getattr(result, "parts", {})
