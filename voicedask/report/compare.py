"""Topic: feature families side by side, the radius curve and the time-order control."""

from typing import Any

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.evaluation.significance import ALPHA
from voicedask.report import charts
from voicedask.report.parts import Block, Figure, Section, Table
from voicedask.report.words import Score, counted, interval, interval_column, listed, number, p_number, score_of

P_VALUES = {"p alone": p_number, "p corrected": p_number}


def verdict(result: Result) -> list[str]:
    facts, families = result.summary["comparison"], result.tables["families"]
    best, sentences = families.set_index("family").loc[facts["best"]], []
    if len(families) > 1:
        best_of = f"Of {len(families)} feature families, {facts['best']} scores highest."
        sentences.append(f"{best_of} The best of several scores is optimistic.")
        others = families["family"][(families["p_corrected"] < ALPHA) & (families["family"] != facts["best"])]
        if len(others):
            sentences.append(f"Also above chance, corrected likewise: {listed(others)}.")
    if best["p_corrected"] < ALPHA and "time_order" in result.tables:
        control = result.tables["time_order"].set_index("family")
        if facts["best"] in control.index:
            sentences.append(_order_sentence(facts["best"], control.loc[facts["best"]], facts["score"].upper()))
    return sentences


def _order_sentence(name: str, control: Any, score: str) -> str:
    if control["ignores_order"]:
        return f"The family {name} ignores time order: it describes the distribution of values, not their dynamics."
    figures = f"its {score} goes from {number(control['recorded'], 2)} to {number(control['shuffled'], 2)}"
    if control["high"] < 0:
        return f"The family {name} relies on time order: with the frames shuffled, {figures}."
    return f"No evidence that the family {name} relies on time order: with the frames shuffled, {figures}."


def sections(result: Result) -> list[Section]:
    score = score_of(result.summary)
    blocks = _families(result, score) + _differences(result, score.name)
    if result.summary["pipeline"] == "compare" and len(result.tables["families"]) > 1:
        best = result.summary["comparison"]["best"]
        blocks.append(
            f"The sections from Performance on are about the family that scored highest, {best}. "
            "Its p-value allows for that choice; its score and interval do not."
        )
    found = [Section("Feature families", blocks)]
    if "radius" in result.tables:
        found.append(Section("Sensitivity to the radius", _radius(result.tables["radius"], score)))
    if "time_order" in result.tables:
        found.append(Section("Does time order matter?", _time_order(result.tables["time_order"], score)))
    return found


def _families(result: Result, score: Score) -> list[Block]:
    rows, name = result.tables["families"].sort_values(f"{score.key}_mean", ascending=False, kind="stable"), score.name
    shown = {
        "Family": rows["family"],
        "Features": rows["features"],
        f"Mean {name}": rows[f"{score.key}_mean"],
        f"Pooled {name}": rows[f"{score.key}_pooled"],
        "95% interval": interval_column(rows),
        "p alone": rows["p_value"],
        "p corrected": rows["p_corrected"],
    }
    return [
        Table(
            pd.DataFrame(shown),
            "Every family on the same people, splits and model. Read the corrected p: p alone holds only for a family "
            "that was chosen before the data was seen.",
            P_VALUES,
        ),
        charts.intervals(
            "families",
            f"Each family's pooled {name} with its 95% interval. The dotted line is chance.",
            list(rows["family"]),
            rows[f"{score.key}_pooled"],
            rows["low"],
            rows["high"],
            xlabel=f"Pooled {name}",
            reference=score.chance,
        ),
    ]


def _differences(result: Result, score: str) -> list[Block]:
    pairs = result.tables["family_differences"]
    if pairs.empty:
        return []
    reference = pairs["first"].iloc[0]  # named first by the user, so not picked for its score
    rows = pairs[pairs["first"] == reference].sort_values("difference")  # best first, as in the chart beside it
    shown = {
        "Pair": pairs["first"] + " minus " + pairs["second"],
        f"Difference in {score}": pairs["difference"],
        "95% interval": interval_column(pairs),
        "p alone": pairs["p_value"],
        "p corrected": pairs["p_corrected"],
    }
    return [
        charts.intervals(
            "family_differences",
            f"Each family less {reference}, paired on the same splits, with 95% intervals. Where an interval holds "
            "zero, this study does not tell the two apart.",
            list(rows["second"]),
            -rows["difference"],
            -rows["high"],
            -rows["low"],
            xlabel=f"Difference in mean {score}",
            reference=0,
        ),
        Table(pd.DataFrame(shown), "The difference within every pair of families.", P_VALUES, folded=True),
    ]


def _radius(curve: pd.DataFrame, score: Score) -> list[Block]:
    def draw(axes: Any) -> None:
        axes.axhline(score.chance, **charts.REFERENCE)
        axes.plot(range(len(curve)), curve["score"], marker="o", clip_on=False, zorder=3)
        axes.set_xticks(range(len(curve)), [f"{radius:g}" for radius in curve["radius"]])
        floor = min(score.chance, curve["score"].min()) - 0.1
        axes.set(xlabel="Radius, in SDs of the channel", ylabel=f"Mean {score.name}", ylim=(floor, 1))

    return [
        f"Over radii from {curve['radius'].min():g} to {curve['radius'].max():g} SDs, the recurrence rate's mean "
        f"{score.name} runs from {interval([curve['score'].min(), curve['score'].max()])}. The curve shows whether "
        "the result hangs on one radius. No p-value here allows for picking its peak.",
        Figure("radius", "The recurrence family's score at each radius. The dotted line is chance.", draw, height=2.6),
    ]


def _time_order(rows: pd.DataFrame, score: Score) -> list[Block]:
    def draw(axes: Any) -> None:
        places = charts.label_rows(axes, rows["family"])
        axes.axvline(score.chance, **charts.REFERENCE)
        axes.hlines(places, rows["recorded"], rows["shuffled"], color=charts.PALE, linewidth=2)
        axes.plot(rows["recorded"], places, "o", color=charts.BLUE, label="As recorded", zorder=3)
        axes.plot(rows["shuffled"], places, "D", color=charts.ORANGE, fillstyle="none", markersize=8, label="Shuffled")
        axes.set(xlabel=f"Mean {score.name}")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)

    bounds = pd.Series(interval_column(rows)).mask(rows["ignores_order"], "ignores order")
    shown = {"Family": rows["family"], "As recorded": rows["recorded"], "Shuffled": rows["shuffled"]}
    return [
        "Each channel's valid values were shuffled, with the gaps in place, and the features measured again. What "
        "survives comes from the distribution of values or from the gaps, not from vocal dynamics. The recurrence rate "
        "always survives: it ignores time order, and repeated values such as zeros drive it.",
        Figure("time_order", "Each family before and after shuffling.", draw, height=1.2 + 0.24 * len(rows)),
        Table(
            pd.DataFrame(shown | {"Change": rows["difference"], "95% interval": bounds}),
            f"The paired change in mean {score.name} when the frames are shuffled.",
        ),
    ]


def methods(result: Result) -> list[str]:
    facts, names = result.summary["comparison"], result.tables["families"]["family"]
    sentences = []
    if len(names) > 1:
        sentences.append(f"The feature families {listed(names)} were scored on the same splits.")
        if facts["test"] == "permutation":
            sentences.append(
                "Each family's p-value was corrected by setting its score against the highest score of any family in "
                f"each of {counted(facts['permutations'], 'permutation')} (the maximum statistic)."
            )
        elif facts["test"]:
            sentences.append("The families' p-values were corrected by Holm's method.")
        sentences.append(
            "Intervals of paired differences come from bootstrap resamples of the held-out participants."
            if result.summary["settings"].get("holdout")
            else "Paired differences were tested with the two-sided corrected resampled t test and Holm's method."
        )
    if "time_order" in result.tables:
        sentences.append("As a control, features were measured again with each channel's valid frames in random order.")
    return sentences
