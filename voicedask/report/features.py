"""Topic: the frames and features that were used, and the tables of the ingest and features pipelines."""

from typing import Any

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report.parts import Block, Section, Table
from voicedask.report.words import counted, listed, people, percent

FEATURE_SETS = {
    "covarep": "COVAREP frames",
    "formants": "formant tracks",
    "egemaps": "openSMILE's eGeMAPS frames",
    "mfcc": "openSMILE's MFCC frames",
    "opensmile": "openSMILE's frames",
    "audio": "frames extracted from the audio (Praat's pitch, voice quality, formants and intensity, and cepstra)",
}
CHANNEL_FAMILIES = {
    "recurrence": "recurrence rate at {radius:g} SD",
    "instability": "mean log step between frames",
    "entropy": "histogram, permutation and sample entropy",
    "static": "mean, SD, median, IQR, skewness and kurtosis",
    "forecastability": "AR(1) error and lag-1 autocorrelation",
    "hurst": "Hurst and DFA exponents",
    "determinism": "determinism at {radius:g} SD",
    "rqa": "seven RQA measures (radius {radius:g} SD, dimension {dimension}, delay {delay}, "
    "{metric} distance, Theiler window {theiler}, shortest line {min_line}, scales {scales})",
}
RECORDING_FAMILIES = {
    "acoustic": "acoustic summaries",
    "linguistic": "word counts and categories",
    "egemaps": "the eGeMAPS functionals",
    "embedding": "a pooled layer of {embedding_model}",
}
QUALITY = {
    "duration_s": "Length (s)",
    "speech_s": "Participant's turns (s)",
    "noise_db": "Noise (dB)",
    "level_db": "Speech level (dB)",
    "sample_rate": "Sample rate (Hz)",
}
EVERY_FRAME = (
    "Every stored frame counts: any interviewer's speech, silence and scrubbed rows of zeros too. In DAIC-WOZ, the "
    "interviewer's prompts alone predict the label."
)


def verdict(result: Result) -> list[str]:
    summary = result.summary
    if "hours" in summary:
        length = f"{summary['hours']:.1f} hours" if summary["hours"] >= 1 else f"{60 * summary['hours']:.1f} minutes"
        return [
            f"The corpus holds {counted(summary['recordings'], 'recording')} of {people(summary['participants'])}: "
            f"{length} in {counted(len(summary['channels']), 'channel')}.",
            f"Of its {summary['frames']:,} frames, {percent(summary['participant_frames'] / summary['frames'])} "
            "count as the participants' own. Each recording's quality is in quality.csv.",
        ]
    if summary.get("pipeline") == "features":
        return [
            f"Measured {counted(summary['features'], 'feature')} for {people(summary['participants'])}.",
            "They are in features.csv and features.parquet.",
        ]
    if summary.get("whole_recordings"):
        which = "the whole recording"
        if summary["whole_recordings"] < summary["recordings"]:
            which += f" in {summary['whole_recordings']:,} of {summary['recordings']:,} files"
        return [f"Nothing says who speaks when, so {which} was used, any other speaker included."]
    return []


def weaknesses(result: Result) -> list[str]:
    summary = result.summary
    return [EVERY_FRAME] if summary.get("feature_set") and summary["settings"].get("frames") == "all" else []


def sections(result: Result) -> list[Section]:
    if "hours" in result.summary:
        quality = result.tables["quality"]
        names = quality["measure"].map(lambda name: QUALITY.get(name, name.replace("_", " ").capitalize()))
        shown = quality.assign(measure=names).rename(columns=str.capitalize)
        formats = dict.fromkeys(shown.columns[1:], lambda value: f"{value:,.{0 if abs(value) >= 100 else 2}f}")
        return [Section("Quality", [Table(shown, "The range over recordings.", formats)])]
    if result.summary.get("pipeline") != "features":
        return []
    families = pd.DataFrame(result.summary["families"].items(), columns=["Family", "Features"])
    blocks: list[Block] = [Table(families, "What was measured.")]
    if len(undefined := result.tables["undefined"]):
        reasons = undefined.groupby("reason").agg(features=("feature", "nunique"), values=("recordings", "sum"))
        caption = "Why some values are missing. A model fills them in from its training people."
        blocks.append(Table(reasons.reset_index().rename(columns=str.capitalize), caption))
    return [Section("Features", blocks)]


def methods(result: Result) -> list[str]:
    summary = result.summary
    settings, sentences = summary["settings"], []
    if not summary["feature_set"]:
        sentences.append("Features came ready-made from a table.")
    elif "frames" in settings:
        kind = FEATURE_SETS.get(summary["feature_set"], f"{summary['feature_set']} frames")
        sentences.append(f"We used {kind} at {summary['frame_rate']:g} Hz {_selection(result)}.")
        unions = summary.get("families") or settings.get("families", [])
        if names := dict.fromkeys(name.strip().lower() for union in unions for name in union.split("+")):
            sentences += _families(list(names), settings)
    if summary["recordings"] > summary["cases"] and "families" in settings:
        unit = "visit" if summary["cases"] > summary["participants"] else "participant"
        sentences.append(f"Each {unit}'s features were the unweighted mean over their recordings.")
    return sentences


def _families(names: list[str], settings: dict[str, Any]) -> list[str]:
    per_channel = [CHANNEL_FAMILIES[name].format(**settings) for name in names if name in CHANNEL_FAMILIES]
    whole = [RECORDING_FAMILIES.get(name, name).format(**settings) for name in names if name not in CHANNEL_FAMILIES]
    sentences = [f"For each channel of a recording we measured its {'; '.join(per_channel)}."] if per_channel else []
    return sentences + ([f"Each recording was described by {listed(whole)}."] if whole else [])


def _selection(result: Result) -> str:
    summary = result.summary
    frames, whole = summary["settings"]["frames"], summary["whole_recordings"]
    if frames == "all" or whole == summary["recordings"]:
        span = "over the whole recording"
    else:
        span = "within the participant's turns" + (
            f" (the whole recording in {whole:,} without turns)" if whole else ""
        )
    return span + (", where voiced" if frames == "voiced" else "")
