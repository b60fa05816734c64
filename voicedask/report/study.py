"""Topic: what each analysis of a whole study found, and why the others did not run."""

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report.parts import TITLES, Block, Section, Table
from voicedask.report.topics import findings, parts_of


def outcomes(result: Result) -> list[tuple[str, str, str]]:
    """Return each analysis's title, whether it is done, failed or skipped, and its headline or the reason."""
    done = [(TITLES[name], "done", " ".join(findings(part)[:1])) for name, part in parts_of(result).items()]
    return done + [
        (TITLES[name], outcome, reason)
        for outcome in ("failed", "skipped")
        for name, reason in result.summary.get(outcome, {}).items()
    ]


def verdict(result: Result) -> list[str]:
    return [f"{TITLES[name]} (failed): {reason}" for name, reason in result.summary.get("failed", {}).items()]


def sections(result: Result) -> list[Section]:
    if not parts_of(result):
        return []
    table = pd.DataFrame(outcomes(result), columns=["Analysis", "Outcome", "Finding or reason"])
    blocks: list[Block] = [
        Table(table, "Each analysis has its own defaults, and its own folder of tables and figures."),
        "The analyses' p-values are not corrected for one another. Take the first as the study's test, and the others "
        "as exploration.",
    ]
    return [Section("What was run", blocks)]
