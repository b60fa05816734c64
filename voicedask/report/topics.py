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
)


def gather(part: Literal["verdict", "weaknesses", "methods", "sections"], result: Result) -> list[Any]:
    """Return that part of every topic, in the table's order."""
    topics = (import_module(f"voicedask.report.{name}") for name in TOPICS)
    return [item for topic in topics if hasattr(topic, part) for item in getattr(topic, part)(result)]


def findings(result: Result) -> list[str]:
    """Return the verdict's sentences, headline first. Whatever else can explain the result is the headline."""
    sentences = gather("verdict", result)
    if causes := result.summary.get("explained_by"):
        sentences.insert(0, f"Not evidence of a speech biomarker: {listed(causes)} could explain this result.")
    return sentences
