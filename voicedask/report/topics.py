"""The table of topics, and what they have to say about a result.

A topic is a module with any of `verdict`, `weaknesses`, `methods` (each a list of sentences) and `sections`.
Each takes a result that has the topic's key.
"""

from importlib import import_module
from typing import Any, Literal

from voicedask.evaluation.result import Result
from voicedask.report.words import listed

# Each topic, and the figure or table that marks a result as its business.
TOPICS = {
    "simulate": "planted_channels",
    "cohort": "left_out",
    "features": "feature_set",
    "compare": "comparison",
    "chance": "scheme",
    "screening": "screening",
    "predict": "applied",
    "gcnn": "network",
    "correlations": "correlations",
    "ranking": "ranking",
    "audit": "smallest_detectable",
    "clinical": "characteristics",
    "study": "analyses",
    "papers": "analyses",
}
# A page is told from the data onwards. A verdict starts with what was found, and ends with caveats.
VERDICT_RANK = {"chance": -1, "audit": 1, "features": 2}


def gather(part: Literal["verdict", "weaknesses", "methods", "sections"], result: Result) -> list[Any]:
    """Return that part of every topic."""
    names = [name for name, key in TOPICS.items() if key in result.summary or key in result.tables]
    if part == "verdict":
        names.sort(key=lambda name: VERDICT_RANK.get(name, 0))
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
