"""The report page: one self-contained HTML file, with its figures also beside it as SVG."""

import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from upath import UPath

from voicedask.evaluation.result import Result
from voicedask.report import topics
from voicedask.report.closing import closing_sections
from voicedask.report.parts import TITLES, Block, Figure, Section, Table
from voicedask.report.study import outcomes
from voicedask.report.words import MISSING, number, p_number
from voicedask.runtime.cache import publish

SIMULATED = "Simulated data: this run shows how the tool works, and says nothing about real people."
KEY_FIGURES = {
    "auc_mean": ("AUC, fold mean", number),
    "auc_pooled": ("AUC, pooled", number),
    "auc_interval": ("Its 95% interval", lambda bounds: "\N{EN DASH}".join(number(bound, 2) for bound in bounds)),
    "mae": ("Mean absolute error", lambda value: number(value, 2)),
    "ccc": ("CCC, pooled", number),
    "p_value": ("p against chance", p_number),
    "p_value_matched": ("p, matched", p_number),
    "participants": ("People", "{:,}".format),
}
MOST_ROWS = 100
FOLDERS = re.compile(r"(?<![\w.)\]/])(?:\w+://|[A-Z]:\\|~?/)(?:[^/\\\n:;,()]*[^/\\\s:;,()][/\\])+")


def verdict(result: Result) -> list[str]:
    """Return the verdict as the terminal prints it."""
    others = [f"{title}: {text}" for title, text in outcomes(result)[1:]]
    opening = [SIMULATED] if result.summary.get("simulated") else []
    return list(dict.fromkeys(opening + topics.findings(result) + others))


def write_report(result: Result, folder: UPath | str) -> None:
    """Write `report.html` and `figures/*.svg`. Neither holds an id, a person's score, their words or a path."""
    publish(UPath(folder) / "report.html", _render(result, "page.html", UPath(folder)).encode())


def notebook_html(result: Result) -> str:
    """Return the report as a fragment whose styles touch nothing around it."""
    return _render(result, "report.html", None)


def _render(result: Result, template: str, folder: UPath | None) -> str:
    summary, parts = result.summary, topics.parts_of(result)
    shown: set[str] = set()

    def chapter(one: Result, sections: list[Section], place: UPath | None) -> list[tuple[str, Markup]]:
        """Render sections, but for those that an earlier analysis of the study had just the same."""
        content: Any = _templates().get_template("blocks.html").module.content  # type: ignore[attr-defined]
        embed = partial(_embed, folder=place, stamp=one.summary.get("provenance", {}).get("analysis"))
        rendered = [(section.title, content(section.blocks, embed)) for section in sections if section.blocks]
        fresh = [(title, html) for title, html in rendered if html not in shown]
        shown.update(html for _, html in fresh)
        return fresh

    opening = chapter(result, topics.gather("sections", result), folder)
    analyses = [
        (TITLES[name], topics.findings(part), chapter(part, topics.gather("sections", part), folder and folder / name))
        for name, part in parts.items()
    ]
    everything = list(parts.values()) or [result]
    page = _templates().get_template(template)
    return page.render(
        title=TITLES.get(summary.get("pipeline", ""), "Result"),
        summary=summary,
        simulated=summary.get("simulated") and SIMULATED,
        findings=topics.findings(result),
        key_figures=_key_figures(summary),
        warnings=result.warnings,
        weaknesses=list(dict.fromkeys(text for one in everything for text in topics.gather("weaknesses", one))),
        opening=opening,
        analyses=analyses,
        closing=chapter(result, closing_sections(result), folder),
    )


def _key_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    shown = dict(KEY_FIGURES)
    if len(summary.get("auc_folds", ())) == 1:  # nothing to average or pool
        del shown["auc_mean"]
        shown["auc_pooled"] = "AUC", number
    if summary.get("settings", {}).get("holdout") and "scored_participants" in summary:
        shown["scored_participants"] = "People scored", shown.pop("participants")[1]
    return [(name, show(summary[key])) for key, (name, show) in shown.items() if summary.get(key) is not None]


def _embed(figure: Figure, folder: UPath | None, stamp: str | None) -> str:
    """Return a figure as base64 SVG, and keep it in `folder`. One that bears the analysis's `stamp` is not redrawn."""
    path = folder and folder / "figures" / (re.sub(r"[^\w-]+", "_", figure.name) + ".svg")
    ending = f"<!-- {stamp} -->\n".encode() if stamp else b""
    if not (stamp and path and path.exists() and (svg := path.read_bytes()).endswith(ending)):
        from voicedask.report.drawing import to_svg

        svg = to_svg(figure) + ending
        if path:
            publish(path, svg)
    return b64encode(svg.removesuffix(ending)).decode()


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
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("voicedask.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_folders,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rows": _rows, "runs": _runs}
    environment.tests["figures"] = lambda cells: all(re.match(r"[<+\-–\d]|$", cell) for cell in cells)  # noqa: RUF001
    return environment
