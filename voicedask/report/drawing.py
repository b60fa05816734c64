"""Turning a figure into SVG, in the one style that all charts share."""

import io
import warnings

import matplotlib
import matplotlib.figure
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.rcsetup import cycler

from voicedask.report.charts import DASHES, GREY, INK, PALETTE
from voicedask.report.parts import Figure

WIDTH = 4.8
STYLE = {
    "svg.fonttype": "none",  # text stays text: small files that a journal can edit
    "svg.hashsalt": "voicedask",
    "text.parse_math": False,  # a column may be called "$x$"
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # placing a title automatically measures every tick label again
    "axes.prop_cycle": cycler(color=PALETTE, linestyle=DASHES),
    "grid.color": "#e8ecf0",
    "grid.linewidth": 0.7,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "legend.framealpha": 0.85,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("major.size", 0), ("labelcolor", INK))},
}


def to_svg(figure: Figure) -> bytes:
    """Draw a figure. The same figure always gives the same bytes."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the font
        canvas = matplotlib.figure.Figure(figsize=(WIDTH * (1.8 if figure.wide else 1), figure.height), dpi=72)
        output = FigureCanvasSVG(canvas)
        figure.draw(canvas.add_subplot())
        canvas.tight_layout(pad=0.5)
        svg = io.BytesIO()
        output.print_svg(svg, metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return svg.getvalue()
