"""Topic: which analyses a whole study ran, and why the others did not."""

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report.parts import TITLES, Block, Section, Table


def verdict(result: Result) -> list[str]:
    summary = result.summary
    if "analyses" not in summary:
        return []
    return [
        f"{TITLES[name]}: {outcome}. {reason}"
        for outcome in ("failed", "skipped")
        for name, reason in summary[outcome].items()
    ]


def sections(result: Result) -> list[Section]:
    summary = result.summary
    if "analyses" not in summary:
        return []
    rows = [
        (TITLES[name], "done", f"Its tables, figures and any model are in the folder {name}.")
        for name in summary["analyses"]
    ]
    rows += [
        (TITLES[name], outcome, reason)
        for outcome in ("failed", "skipped")
        for name, reason in summary[outcome].items()
    ]
    blocks: list[Block] = [
        Table(
            pd.DataFrame(rows, columns=["Analysis", "Outcome", "Details"]), "Each analysis runs with its own defaults."
        ),
        "The analyses' p-values are not corrected for one another. Take the first as the study's test, and the others "
        "as exploration.",
    ]
    return [Section("What was run", blocks)]
