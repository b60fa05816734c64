"""The report page: one self-contained HTML file, with its figures also beside it as SVG."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from upath import UPath

from voicedask.evaluation.result import Result
from voicedask.report import topics
from voicedask.report.parts import MISSING, Block, Bullets, Figure, Section, Table, interval, number, p_number
from voicedask.runtime.cache import publish
from voicedask.settings.options import flag

if TYPE_CHECKING:
    from jinja2 import Environment

TITLES = {
    "permutation": "Speech features against chance",
    "bootstrap": "Speech features and their uncertainty",
    "ingest": "Corpus quality",
    "features": "Feature table",
    "compare": "Feature families compared",
    "correlations": "Channel correlations",
    "gcnn": "Graph network",
    "screening": "Screener",
    "predict": "A saved model on new people",
    "study": "Whole study",
    "simulate": "Simulated cohort",
}
SIMULATED = "Simulated data: this run shows how the tool works, and says nothing about real people."
KEY_FIGURES = {
    "auc_mean": ("AUC, mean of folds", number),
    "auc_pooled": ("AUC, pooled", number),
    "auc_interval": ("95% interval, pooled AUC", lambda bounds: interval(bounds, 2)),
    "mae": ("Mean absolute error", lambda value: number(value, 2)),
    "ccc": ("Concordance (CCC)", number),
    "p_value": ("p against chance", p_number),
    "p_value_matched": ("p, matched on confounds", p_number),
    "participants": ("People", "{:,}".format),
}
MOST_ROWS = 100
FOLDERS = re.compile(r"(?<![\w.)\]/])(?:\w+://|[A-Z]:\\|~?/)(?:[^/\\\n:;,()]*[^/\\\s:;,()][/\\])+")


def verdict(result: Result) -> list[str]:
    """Return the verdict as the terminal prints it."""
    return [SIMULATED] * bool(result.summary.get("simulated")) + topics.findings(result)


def write_report(result: Result, folder: UPath | str) -> None:
    """Write `report.html` and `figures/*.svg`. Neither holds an id, a person's score, their words or a path."""
    folder = UPath(folder)
    drawn: dict[str, bytes] = {}
    html = _render(result, "page.html", drawn)
    for name, svg in drawn.items():
        publish(folder / "figures" / f"{name}.svg", svg)
    publish(folder / "report.html", html.encode())


def notebook_html(result: Result) -> str:
    """Return the report as a fragment whose styles touch nothing around it."""
    return _render(result, "report.html", {})


def _render(result: Result, template: str, drawn: dict[str, bytes]) -> str:
    def embed(figure: Figure) -> str:
        from voicedask.report.drawing import to_svg

        svg = drawn[re.sub(r"[^\w-]+", "_", figure.name)] = to_svg(figure)
        return b64encode(svg).decode()

    summary = result.summary
    return (
        _templates()
        .get_template(template)
        .render(
            title=TITLES.get(summary.get("pipeline", ""), "Result"),
            summary=summary,
            simulated=summary.get("simulated") and SIMULATED,
            findings=topics.findings(result),
            key_figures=[
                (label, show(summary[key]))
                for key, (label, show) in KEY_FIGURES.items()
                if summary.get(key) is not None
            ],
            warnings=result.warnings,
            weaknesses=topics.gather("weaknesses", result),
            sections=[section for section in topics.gather("sections", result) + _closing(result) if section.blocks],
            embed=embed,
        )
    )


def _closing(result: Result) -> list[Section]:
    """Return what a referee checks last: assumptions, methods, settings and versions."""
    provenance = result.summary.get("provenance", {})
    settings = {flag(name): value for name, value in result.summary.get("settings", {}).items() if value != []}
    facts = {"Input fingerprint": provenance.get("inputs")} | provenance.get("versions", {}) if provenance else {}
    methods = topics.gather("methods", result)
    records = [
        Table(
            pd.DataFrame({first: list(values), "Value": [_setting(value) for value in values.values()]}),
            caption,
            folded=True,
        )
        for first, values, caption in (
            ("Option", settings, "Settings. The file settings.toml beside this report repeats the run."),
            ("Record", facts, "A fingerprint of the input, and the software's versions."),
        )
        if values
    ]
    return [
        Section("Assumptions and corrections", [Bullets(result.notes)] if result.notes else []),
        Section("Methods", [" ".join(methods)] if methods else []),
        Section("Settings and versions", records),
    ]


def _setting(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _rows(table: Table) -> list[list[str]]:
    def cell(column: str, value: Any) -> str:
        if value is None or value is pd.NA or value != value:
            return MISSING
        if column in table.formats:
            return table.formats[column](value)
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        return number(value) if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)

    rows = table.frame.head(MOST_ROWS).itertuples(index=False, name=None)
    return [[cell(*pair) for pair in zip(table.frame.columns, row, strict=True)] for row in rows]


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Group neighbouring blocks of one kind, so that figures can share a row."""
    return [(kind.__name__, list(run)) for kind, run in groupby(blocks, type)]


def _without_folders(value: object) -> object:
    """Cut each path in a message to its file's name: folders often name people."""
    return FOLDERS.sub("", value) if type(value) is str else value


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("voicedask.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_folders,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rows": _rows, "runs": _runs}
    environment.tests["figures"] = lambda cells: all(re.match(r"[<+\-–\d]", cell) for cell in cells)  # noqa: RUF001
    return environment
