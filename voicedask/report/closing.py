"""What a referee checks last: assumptions, methods, settings and versions."""

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report import topics
from voicedask.report.parts import TITLES, Bullets, Section, Table
from voicedask.settings.options import flag


def closing_sections(result: Result) -> list[Section]:
    return [
        Section("Assumptions and corrections", [Bullets(result.notes)] if result.notes else []),
        Section("Methods", _methods(result)),
        Section("Settings and versions", _records(result)),
    ]


def _methods(result: Result) -> list[str]:
    """Return the methods paragraph; for a study, one per analysis with what the first has not already said."""
    (_, first), *others = topics.parts_of(result).items() or [("", result)]
    said = topics.gather("methods", first)
    paragraphs = [" ".join(said)] if said else []
    for name, part in others:
        if sentences := [sentence for sentence in topics.gather("methods", part) if sentence not in said]:
            paragraphs.append(f"{TITLES[name]}. {' '.join(sentences)}")
    return paragraphs


def _records(result: Result) -> list[Table]:
    def table(heading: str, values: dict[str, object], caption: str) -> Table:
        text = [", ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values.values()]
        return Table(pd.DataFrame({heading: list(values), "Value": text}), caption, folded=True)

    tables = []
    captions = {f"Settings: {TITLES[name].lower()}": part for name, part in topics.parts_of(result).items()}
    for caption, part in (captions or {"Settings. The file settings.toml repeats the run": result}).items():
        if settings := {flag(name): value for name, value in part.summary.get("settings", {}).items() if value != []}:
            tables.append(
                table("Option", {name.replace("--source", "SOURCE"): v for name, v in settings.items()}, caption)
            )
    if provenance := result.summary.get("provenance"):
        facts = {"Fingerprint of the data and labels": provenance["inputs"]} | provenance["versions"]
        tables.append(table("Record", facts, "Input fingerprint and software versions"))
    return tables
