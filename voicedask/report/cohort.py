"""Topic: who was studied and who was left out."""

from voicedask.evaluation.result import Result
from voicedask.report.parts import Flow, Section
from voicedask.report.words import counted, listed, outcome, people

MISLABELLED = "Interview 409 keeps its published label (not depressed), which contradicts its PHQ-8 score."


def weaknesses(result: Result) -> list[str]:
    summary = result.summary
    return [MISLABELLED] if summary.get("daic_woz") and summary["settings"].get("published_labels") else []


def sections(result: Result) -> list[Section]:
    summary = result.summary
    reasons = [
        f"{people(count)}: {reason}" for reason, count in result.tables["left_out"][["reason", "people"]].to_numpy()
    ]
    found = f"{people(summary['participants'] + summary['left_out'])} in the recordings or labels"
    steps = [(found, reasons or ["Nobody left out"]), (_included(result), [])]
    if (scored := summary.get("scored_participants", summary["participants"])) < summary["participants"]:
        balanced_first = "screening" in summary and summary["settings"]["prepare_before_split"]
        why = (
            "not scored in the first repeat, which balances the classes" if balanced_first else "used for training only"
        )
        steps[-1] = (_included(result), [f"{people(summary['participants'] - scored)}: {why}"])
        steps.append((f"{people(scored)} scored", []))
    blocks: list[Flow | str] = [Flow(steps)]
    if reasons:
        partly = result.tables["left_out"]["people"].sum() > summary["left_out"]
        blocks.append(
            "Their ids are in left_out.csv beside this report."
            + " Someone can be counted under several reasons, or lose only some recordings and stay in." * int(partly)
        )
    return [Section("Who was included", blocks)]


def methods(result: Result) -> list[str]:
    summary = result.summary
    origin = "simulated " if summary["simulated"] else "DAIC-WOZ " if summary["daic_woz"] else ""
    sentences = [
        f"We analysed {_records(result)} of {counted(summary['participants'], origin + 'participant')}"
        + (f", after leaving out {summary['left_out']:,}." if summary["left_out"] else ".")
    ]
    if target := summary["target"]:
        sentences.append(f"The outcome was {outcome(result.summary)}.")
        if summary["cases"] > summary["participants"]:
            sentences.append(f"Each of {summary['cases']:,} visits was scored, and a person's visits stayed together.")
        elif summary["settings"].get("average_scores"):
            sentences.append(f"A person's values of {target['name']} were averaged.")
        if (window := summary["settings"].get("window")) is not None:
            sentences.append(f"Each recording was given the nearest questionnaire within {window:g} days.")
    return sentences


def _records(result: Result) -> str:
    return counted(result.summary["recordings"], "recording" if result.summary["feature_set"] else "table row")


def _included(result: Result) -> str:
    summary = result.summary
    classes = ""
    if counts := summary.get("class_counts"):
        column = "" if summary["target"]["cutoff"] is not None else f"{summary['target']['name']} "
        classes = f" ({listed(f'{count:,} with {column}{name}' for name, count in counts.items())})"
    included = f"{people(summary['participants'])} included"
    if summary["cases"] > summary["participants"]:
        return f"{included}, with {summary['cases']:,} visits{classes} and {_records(result)}"
    return f"{included}{classes}, with {_records(result)}"
