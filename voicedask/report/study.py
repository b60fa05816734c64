"""Topic: what each analysis of a whole study found, and why the others did not run."""

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report.parts import TITLES, Block, Section, Table
from voicedask.report.topics import findings, parts_of


def outcomes(result: Result) -> list[tuple[str, str]]:
    """Return each analysis's title and its headline, or why it has none."""
    done = [(TITLES[name], " ".join(findings(part)[:1])) for name, part in parts_of(result).items()]
    return done + _missing(result, "failed") + _missing(result, "skipped")


def _missing(result: Result, why: str) -> list[tuple[str, str]]:
    return [(TITLES[name], f"{why.capitalize()}. {reason}") for name, reason in result.summary.get(why, {}).items()]


def verdict(result: Result) -> list[str]:
    return [f"{title}: {text}" for title, text in _missing(result, "failed")]


def sections(result: Result) -> list[Section]:
    if not parts_of(result):
        return []
    table = pd.DataFrame(outcomes(result), columns=["Analysis", "Outcome"])
    blocks: list[Block] = [
        Table(table, "Each analysis has its own defaults, and its own folder of tables and figures."),
        "The analyses' p-values are not corrected for one another. Take the first as the study's test, and the others "
        "as exploration.",
    ]
    return [Section("What was run", blocks)]
