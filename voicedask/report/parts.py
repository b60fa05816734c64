"""What a report is made of. All text is plain: the page escapes it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

ALPHA = 0.05
MISSING = "\N{EN DASH}"
TITLES = {
    "permutation": "Speech features against chance",
    "bootstrap": "Speech features and their uncertainty",
    "ingest": "Corpus quality",
    "features": "Feature table",
    "compare": "Feature families compared",
    "correlations": "Channel correlations",
    "gcnn": "Graph network",
    "gcnn_setting_1": "Graph network on known speakers",
    "screening": "Screener",
    "predict": "A saved model on new people",
    "study": "Whole study",
    "simulate": "Simulated cohort",
}


@dataclass(frozen=True)
class Figure:
    """A chart, also saved as `figures/<name>.svg`. `draw` runs only when a page is written.

    Charts are 4.8 inches wide, so that their text stays legible on a phone, and two share a row on a desk.
    """

    name: str
    caption: str
    draw: Callable[[Axes], object]
    height: float = 3.3
    wide: bool = False


@dataclass(frozen=True)
class Table:
    """A table, shown without its index. Floats get three decimals unless `formats` has a function for their column."""

    frame: pd.DataFrame
    caption: str
    formats: Mapping[str, Callable[..., str]] = field(default_factory=dict)
    folded: bool = False  # on screen, only the caption shows until it is clicked


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Flow:
    """A flow chart: boxes from top to bottom, each with the lines of the box that branches off below it."""

    steps: Sequence[tuple[str, Sequence[str]]]


Block = str | Figure | Table | Caution | Bullets | Flow


@dataclass(frozen=True)
class Section:
    """A heading and what follows it, in order. A string is a paragraph."""

    title: str
    blocks: Sequence[Block]


def number(value: float | None, digits: int = 3) -> str:
    """Format a statistic; values too small or large for `digits` decimals get three significant digits."""
    if value is None or not math.isfinite(value):
        return MISSING
    if value and not 10 ** -(digits + 3) < abs(value) < 1e6:
        return f"{value:.3g}"
    return f"{value:z.{digits}f}"


def percent(share: float | None, digits: int = 0) -> str:
    return MISSING if share is None or not math.isfinite(share) else f"{share:.{digits}%}"


def interval(bounds: Sequence[float], digits: int = 3) -> str:
    return f"{number(bounds[0], digits)} to {number(bounds[1], digits)}"


def p_number(p: float | None) -> str:
    """Format a p-value for a table, never rounding it to zero or across the significance level."""
    if p is None or not math.isfinite(p):
        return MISSING
    if round(p, 3) == 0:
        return "< 0.001"
    return f"{math.floor(p * 1e4) / 1e4:.4f}" if p < ALPHA <= round(p, 3) else f"{p:.3f}"


def p_phrase(p: float | None) -> str:
    """Format a p-value for a sentence: "p = 0.004" or "p < 0.001"."""
    text = p_number(p)
    return "p undefined" if text == MISSING else f"p {text}" if text.startswith("<") else f"p = {text}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Return "1 fold" or "1,000 folds"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *others, last = list(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last
