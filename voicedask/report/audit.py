"""Topic: the audit, which tries to explain a result by something other than speech."""

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.evaluation.significance import ALPHA
from voicedask.report import charts
from voicedask.report.parts import Block, Bullets, Figure, Section, Table
from voicedask.report.words import counted, interval, interval_column, listed, number, p_number, p_phrase, score_of

MOST_BARS = 20
CONFOUND_COLUMNS = {
    "suspect": "Could it be",
    "label_strength": "With label",
    "label_p": "p, label",
    "prediction_strength": "With predictions",
    "prediction_p": "p, predictions",
    "finding": "Finding",
}


def verdict(result: Result) -> list[str]:
    summary, score, sentences = result.summary, score_of(result.summary).name, []
    p, p_matched = summary.get("p_value"), summary.get("p_value_matched")
    if p is not None and p >= ALPHA:
        return [_power_sentence(result)]
    if p_matched is not None:
        holds = "The result holds" if p_matched < ALPHA else "The result is not confirmed"
        sentences.append(
            f"{holds} among people who match on {listed(summary['matched']['on'])}: {p_phrase(p_matched)}."
        )
    if "baselines" in result.tables:
        rows = result.tables["baselines"].dropna().itertuples()
        reached = listed(f"{row.baseline} reach {score} {number(row.mean, 2)}" for row in rows)
        sentences += [f"Without speech, {reached}."] * bool(reached)
    flagged = result.tables["confounds"].query("flagged")["suspect"] if "confounds" in result.tables else ()
    if inflating := [name for name in flagged if name not in summary["explained_by"]]:
        sentences.append(f"Part of the {score} may come from {listed(inflating)}, but speech adds to it.")
    return sentences


def sections(result: Result) -> list[Section]:
    blocks: list[Block] = [Bullets(_checks(result))]
    if "baselines" in result.tables:
        blocks.append(_baseline_figure(result))
    if "null_matched" in result.arrays:
        blocks.append(_matched_figure(result))
    if "subgroups" in result.tables and result.tables["subgroups"]["score"].notna().any():
        blocks.append(_subgroup_figure(result))
    if "selection" in result.tables:
        shares = result.tables["selection"].head(MOST_BARS)
        caption = f"The {len(shares)} features that training folds kept most often."
        blocks.append(charts.bars("selection", caption, shares["feature"], shares["share"], xlabel="Share of folds"))
    if "confounds" in result.tables:
        blocks.append(_confound_table(result))
    if "subgroups" in result.tables:
        blocks.append(_subgroup_table(result))
    return [Section("Audit: could it be something else?", blocks)]


def _checks(result: Result) -> list[str]:
    summary, score = result.summary, score_of(result.summary).name
    pairs = summary["duplicate_pairs"]
    checks = [f"Duplicate recordings under different ids: {counted(pairs, 'pair') if pairs else 'none found'}."]
    if "give_away_columns" in summary:
        checks.append(f"Columns that give the label away alone: {listed(summary['give_away_columns']) or 'none'}.")
    examined = set(result.tables["confounds"]["suspect"]) if "confounds" in result.tables else set()
    if unchecked := [name for name in ("age", "sex", "site", "recording length") if name not in examined]:
        checks.append(f"Not checked, being absent, the same for everyone or the target: {listed(unchecked)}.")
    if seeds := summary.get("seed_range"):
        checks.append(
            f"The split's seed alone moves the pooled {score} from {interval([seeds['low'], seeds['high']], 2)}, "
            f"over {seeds['splits']} splits."
        )
    if "selection_stability" in summary:
        checks.append(
            f"The choice of features has a stability of {number(summary['selection_stability'], 2)}, where 1 means "
            "that every fold keeps the same ones and 0 is chance."
        )
    return [*checks, _power_sentence(result)]


def _power_sentence(result: Result) -> str:
    score, smallest = score_of(result.summary).name, result.summary["smallest_detectable"]
    if smallest == 1:
        return f"This sample is too small to detect any {score} in four studies out of five."
    bound = "" if "null" in result.arrays else "at least "
    figure = bound + number(smallest, 2)
    return f"The smallest {score} that this sample would detect in four studies out of five is {figure}."


def _baseline_figure(result: Result) -> Figure:
    (key, score, chance), rows = score_of(result.summary), result.tables["baselines"]
    used = " ".join(f"{row.baseline.capitalize()}: {row.columns}." for row in rows.itertuples())
    return charts.intervals(
        "baselines",
        f"Speech beside linear models that hear none of it, on the same splits. {used} The dotted line is chance.",
        ["Speech", *rows["baseline"].str.capitalize()],
        [result.summary[f"{key}_mean"], *rows["mean"]],
        xlabel=f"{score}, mean of folds",
        reference=chance,
        xlim=(min(chance - 0.2, rows["mean"].min() - 0.05), 1),
    )


def _matched_figure(result: Result) -> Figure:
    summary, matched, score = result.summary, result.summary["matched"], score_of(result.summary)
    return charts.histogram(
        "matched_null",
        f"Chance when labels move only between people who match on {listed(matched['on'])} "
        f"({p_phrase(summary['p_value_matched'])}). There are {counted(matched['blocks'], 'block')}, and "
        f"{matched['people_in_mixed_blocks']:,} people are in one whose labels differ."
        + " Each value is that of the permutation's best family."
        * ("comparison" in summary),
        result.arrays["null_matched"],
        xlabel=f"{score.name}, mean of folds",
        ylabel="Permutations",
        marks={"Observed": summary[f"{score.key}_mean"]},
    )


def _subgroup_figure(result: Result) -> Figure:
    (_, score, chance), rows = score_of(result.summary), result.tables["subgroups"].dropna().head(MOST_BARS)
    return charts.intervals(
        "subgroups",
        "The same predictions within each subgroup. The 95% intervals leave out the variation from refitting.",
        [f"{row.column}: {row.group}" for row in rows.itertuples()],
        rows["score"],
        rows["low"],
        rows["high"],
        xlabel=f"{score}, pooled",
        reference=chance,
    )


def _subgroup_table(result: Result) -> Table:
    rows = result.tables["subgroups"]
    shown = {
        "Column": rows["column"],
        "Group": rows["group"],
        "People": rows["people"],
        score_of(result.summary).name: rows["score"],
        "95% interval": interval_column(rows),
    }
    caption = (
        "Scores per subgroup. A group of fewer than ten people, or with fewer than five of a class, gets none. Values "
        "that fewer than five people have are pooled or not shown."
    )
    return Table(pd.DataFrame(shown), caption, folded=True)


def _confound_table(result: Result) -> Table:
    rows = result.tables["confounds"]
    finding = rows["flagged"].map({True: "may inflate the score", False: "not flagged"})
    finding = finding.mask(rows["suspect"].isin(result.summary["explained_by"]), "could explain it")
    return Table(
        rows.assign(finding=finding)[list(CONFOUND_COLUMNS)].rename(columns=CONFOUND_COLUMNS),
        "How strongly each possible confound goes with the label and with the held-out predictions, from 0 to 1. "
        f"One is flagged where p is below {ALPHA / len(rows):.2g} for the label (corrected for trying {len(rows)}) and "
        f"below {ALPHA} for the predictions.",
        formats={"p, label": p_number, "p, predictions": p_number},
    )


def methods(result: Result) -> list[str]:
    sentences = []
    if matched := result.summary.get("matched"):
        sentences.append(
            f"The permutation test was repeated with labels moved only within {counted(matched['blocks'], 'block')} of "
            f"participants matched on {listed(matched['on'])}: categories exactly, quantities as nearest neighbours."
        )
    if "confounds" in result.tables:
        sentences.append(
            f"Rank tests related {listed(result.tables['confounds']['suspect'])} to the label (Bonferroni-corrected) "
            "and to the held-out predictions, and baseline models without speech were scored on the same splits."
        )
    return [*sentences, "Recordings were screened for duplicates under different ids."]
