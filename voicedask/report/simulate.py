"""Topic: what was planted in a simulated cohort."""

from voicedask.evaluation.result import Result
from voicedask.report.parts import Section, Table
from voicedask.report.words import counted, listed, percent


def verdict(result: Result) -> list[str]:
    settings, channels = result.summary["settings"], result.summary["planted_channels"]
    place = {
        "distribution": "the distribution of values",
        "order": "the time order of values",
        "segments": f"{percent(settings['effect_share'])} of their speech",
    }[settings["effect_in"]]
    return [
        f"Simulated {counted(result.summary['participants'], 'interview')} of {settings['minutes']:g} min each.",
        f"People with a PHQ-8 score of 10 or more carry an effect of {settings['effect']:g} in {place}, "
        f"in {listed(channels)}."
        if channels
        else "No effect is planted: their speech says nothing about their scores.",
        "Give the folder that holds this report to any pipeline as its SOURCE.",
    ]


def sections(result: Result) -> list[Section]:
    splits = result.tables["simulated_splits"].rename(columns=str.capitalize)
    return [Section("Labels", [Table(splits, "Simulated people by split. Depressed is a PHQ-8 score of 10 or more.")])]
