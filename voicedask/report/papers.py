"""Topic: the papers' printed figures beside a study that follows their protocol on their corpus."""

from typing import Any

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report.parts import Section, Table
from voicedask.report.topics import parts_of
from voicedask.report.words import interval, number, p_number

Row = tuple[str, str, str]  # the figure, as printed, and in this study

FAMILY_AUCS = {
    "recurrence": "0.689",
    "instability": "0.663",
    "entropy": "0.646",
    "static": "0.593",
    "forecastability": "0.590",
    "hurst": "0.477",
    "determinism": "0.418",
}
# Each class's F1 over frames, by the network paper's setting and number of classes (its Tables 6, 8, 10 and 12).
NETWORK_F1 = {
    (1, 2): ("0.978", "0.946"),
    (1, 4): ("0.983", "0.957", "0.945", "0.943"),
    (2, 2): ("0.731", "0.265"),
    (2, 4): ("0.757", "0.197", "0.032", "0.060"),
}


def sections(result: Result) -> list[Section]:
    parts = {name: part.summary for name, part in parts_of(result).items()}
    if not (parts and result.summary["daic_woz"] and result.summary["settings"].get("preset")):
        return []
    rows = _recurrence(parts["permutation"]) if "permutation" in parts else []
    for family in parts.get("compare", {}).get("comparison", {}).get("families", []):
        if printed := FAMILY_AUCS.get(family["family"]):
            rows.append((f"Family {family['family']}: mean AUC", printed, number(family.get("auc_mean"))))
    rows += [row for summary in parts.values() if "network" in summary for row in _network(summary["network"])]
    if "screening" in parts:
        rows.append(
            ("Screener, speech alone: AUC (another cohort, GAD-7)", "0.57", number(parts["screening"]["auc_mean"]))
        )
    blocks: list[Table | str] = [
        Table(pd.DataFrame(rows, columns=["Figure", "Printed", "This study"]), "The papers' figures beside yours."),
        "Expect differences. The papers leave details open, the split's seed alone can move an AUC by 0.1, the network "
        "paper used its full-size network, and any option that you set beats the preset.",
    ]
    return [Section("Beside the papers", blocks)]


def _recurrence(summary: dict[str, Any]) -> list[Row]:
    return [
        ("Recurrence: people", "142", str(summary["participants"])),
        ("Recurrence: mean AUC", "0.689", number(summary.get("auc_mean"))),
        ("Recurrence: permutation p", "0.004", p_number(summary.get("p_value"))),
        ("Recurrence: pooled AUC", "0.665", number(summary.get("auc_pooled"))),
        ("Recurrence: its 95% interval", "0.568 to 0.758", interval(summary.get("auc_interval", [None, None]))),
    ]


def _network(network: dict[str, Any]) -> list[Row]:
    printed = NETWORK_F1[network["setting"], len(network["classes"])]
    return [
        (f"Network ({network['size']}), Setting {network['setting']}: F1 per frame, {name}", theirs, number(ours))
        for name, theirs, ours in zip(network["classes"], printed, network["frame"]["f1"], strict=True)
    ]
