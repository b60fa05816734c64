"""Topic: the graph network's scores per frame and per person, its training, its attention and its noise curve."""

from typing import Any

import numpy as np
import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.report import charts
from voicedask.report.chance import headline, pooled_sentence, reading_note, roc_figure, too_narrow
from voicedask.report.parts import Block, Figure, Section, Table
from voicedask.report.words import counted, number, percent

UNITS = ("frame", "person")
CONTROL_MARGIN = 0.1  # of balanced accuracy; frames are too many, and too alike, for a test to mean anything
RUN_SETTING_2 = "Only --setting 2 shows whether the network works for new people."


def verdict(result: Result) -> list[str]:
    network = result.summary["network"]
    sentences = _same_speakers(network) if network["setting"] == 1 else _new_speakers(result)
    return [*sentences, f"This is the {network['size']} network, with {network['parameters']:,} parameters."]


def _new_speakers(result: Result) -> list[str]:
    summary, network = result.summary, result.summary["network"]
    accuracies = [number(network[unit]["balanced_accuracy"], 2) for unit in UNITS]
    return [
        headline(summary, "the network", "predicts", " in new speakers (Setting 2)"),
        pooled_sentence(summary),
        f"Balanced accuracy over {len(network['classes'])} classes is {accuracies[0]} per frame and {accuracies[1]} "
        f"per person, where chance is {number(network['chance'], 2)}.",
    ]


def _same_speakers(network: dict[str, Any]) -> list[str]:
    real, control = (scores["frame"]["balanced_accuracy"] for scores in (network, network["control"]))
    figures = (
        f"balanced accuracy per frame is {number(real, 2)}, and {number(control, 2)} on labels shuffled between people "
        f"(chance {number(network['chance'], 2)})"
    )
    if control > network["chance"] + CONTROL_MARGIN:
        return [
            f"The network recognises who is speaking: {figures}.",
            "Shuffled labels mean nothing, so that identity control can only succeed by knowing the voice, or the "
            "training frames next to each test frame. The score on the real labels is therefore no evidence that "
            "speech carries them.",
            RUN_SETTING_2,
        ]
    found = "Frames carry the label" if real > network["chance"] + CONTROL_MARGIN else "The network learned little"
    return [
        f"{found}, and the identity control is near chance: {figures}.",
        RUN_SETTING_2,
    ]


def weaknesses(result: Result) -> list[str]:
    summary = result.summary
    if not summary["settings"].get("preset"):
        return []
    settings = summary["settings"]
    flaws = {
        "The official test split is pooled with the rest, so no untouched test set remains.": settings["all_splits"],
        "People who score above 20, the most severely affected, are left out.": settings["paper_exclusions"],
        "Frames are drawn as they come, so the larger class and the longest talkers dominate training.": (
            settings["sampling"] == "natural"
        ),
        "Every frame carries its speaker's label, although only some speech may show it.": settings["pooling"]
        == "none",
        "Nothing stops the network from learning its training speakers by heart.": settings["augment"] == "none",
        "The same speakers are in the training and the test frames.": settings["setting"] == 1,
    }
    return [flaw for flaw, present in flaws.items() if present] + too_narrow(summary)


def sections(result: Result) -> list[Section]:
    network = result.summary["network"]
    scores: list[Block] = [_accuracy_table(network), *(_confusion_figure(network, unit) for unit in UNITS)]
    scores.append(_class_table(result))
    if network["setting"] == 2:
        scores += [reading_note(result), roc_figure(result)]
    scores.append(_noise_figure(result))
    if result.summary["settings"]["pooling"] == "attention":
        scores.append(
            "The network was trained to judge a person from a bag of segments. Most single frames may carry no sign of "
            "the label, so its scores per frame can be low where those per person are high."
        )
    training: list[Block] = [_learning_figure(result, part) for part in ("training", "validation")]
    if network["unfinished"]:
        which = (
            f"{network['unfinished']} of {network['networks']} networks" if network["networks"] > 1 else "The network"
        )
        training.append(
            f"{which} had the lowest validation loss in the last epoch allowed. More --epochs may do better."
        )
    return [Section("The graph network against chance", scores), Section("Training", training), *_attention(result)]


def _accuracy_table(network: dict[str, Any]) -> Table:
    runs = {"Real": network} | ({"Shuffled (identity control)": network["control"]} if "control" in network else {})
    rows = [
        (labels, unit, run[unit]["balanced_accuracy"], network["chance"], run[unit]["accuracy"], run[unit]["macro_f1"])
        for labels, run in runs.items()
        for unit in UNITS
    ]
    table = pd.DataFrame(rows, columns=["Labels", "Per", "Balanced accuracy", "Chance", "Accuracy", "Macro F1"])
    return Table(table, "Each held-out frame, and each person, goes to the most probable class.")


def _class_table(result: Result) -> Table:
    scores = result.tables["network_classes"]
    shown = scores[["per", "class"]].rename(columns=str.capitalize)
    for name in ("precision", "recall", "f1"):
        pairs = zip(scores[name], scores[f"{name}_chance"], strict=True)
        shown[name.capitalize()] = [f"{number(score)} ({number(chance, 2)})" for score, chance in pairs]
    return Table(shown, "Scores of each class. In brackets is chance: guessing each class as often as the network did.")


def _confusion_figure(network: dict[str, Any], unit: str) -> Figure:
    counts = np.array(network[unit]["confusion"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    cells = [
        [f"{count:,.0f}\n{percent(share)}" for count, share in zip(*row, strict=True)]
        for row in zip(counts, shares, strict=True)
    ]
    return charts.heatmap(
        f"confusion_{unit}",
        f"Confusion matrix per {unit}, with each row's shares.",
        shares,
        network["classes"],
        network["classes"],
        xlabel="Predicted class",
        ylabel="True class",
        limits=(0, 1),
        cells=cells,
    )


def _noise_figure(result: Result) -> Figure:
    noise = result.tables["noise"]
    return charts.lines(
        "noise",
        "Accuracy on a sample of held-out frames, with Gaussian noise added to every channel (not to the audio). "
        "The dotted line is chance.",
        {f"Per {unit}": (noise["noise"], noise[f"{unit}_balanced_accuracy"]) for unit in UNITS},
        xlabel="SD of the noise, in interquartile ranges",
        ylabel="Balanced accuracy",
        reference=result.summary["network"]["chance"],
        markers=True,
        ylim=(0, 1.02),
    )


def _learning_figure(result: Result, part: str) -> Figure:
    curves = result.tables["learning_curves"]
    curves = curves.assign(epoch=pd.to_numeric(curves["epoch"], downcast="integer"))  # for whole-number ticks
    networks = list(curves.groupby("network", sort=False))
    shown = networks[: len(charts.PALETTE)]
    caption = f"Loss on the {part} frames" + (
        f" of the first {len(shown)} networks." if networks[len(shown) :] else "."
    )
    return charts.lines(
        f"{part}_loss",
        caption + (" Each network is kept as it was at its lowest point." if part == "validation" else ""),
        {str(name): (curve["epoch"], curve[f"{part}_loss"]) for name, curve in shown},
        xlabel="Epoch",
        ylabel=f"{part.capitalize()} loss",
        markers=min(len(curve) for _, curve in shown) < 3,
    )


def _attention(result: Result) -> list[Section]:
    profile = result.tables.get("attention_profile")
    if profile is None or profile.empty:
        return []
    views = {
        "in_time": ("Where in time attention fell", "Tenth of a person's speech, first to last"),
        "by_rank": ("How concentrated it was", "Tenth of a person's speech, most attended first"),
    }
    figures = [
        charts.lines(
            f"attention_{view}",
            f"{caption}: the mean of each class's held-out people. The dotted line is even attention.",
            {str(name): (own["tenth"], own[view]) for name, own in profile.groupby("class", sort=False)},
            xlabel=xlabel,
            ylabel="Share of attention",
            reference=0.1,
            markers=True,
            ylim=(0, max(0.2, 1.1 * profile[view].max())),
        )
        for view, (caption, xlabel) in views.items()
    ]
    text = (
        "Attention shows which speech the network relied on, not that a symptom occurred there. The time and weight of "
        "each segment are in attention.csv, which holds ids and is not part of this page."
    )
    return [Section("Attention", [*figures, text])]


def methods(result: Result) -> list[str]:
    network = result.summary["network"]
    settings = result.summary["settings"]
    centred = "centred on each recording's mean, then " if settings["normalise"] else ""
    graphs = "one graph per sex" if settings["graph_per_sex"] else "one graph"
    loss = f"focal loss (exponent {settings['focal']:g})" if settings["focal"] else "cross-entropy"
    sentences = {
        f"{network['nodes']} channels were {centred}scaled to median 0 and interquartile range 1, and joined "
        f"in {graphs} to their eight most correlated channels, all from training frames.": True,
        f"A graph convolutional network ({network['parameters']:,} parameters) was trained on the "
        f"{network['device'].upper()} by Adam (learning rate {network['learning_rate']:g}, batches of 1,024 frames, "
        f"dropout {settings['dropout']:g}) with {loss}, for up to {counted(settings['epochs'], 'epoch')}, and kept "
        "where its validation loss was lowest.": True,
        "Classes, and speakers within them, were sampled equally often.": settings["sampling"] == "balanced",
        "A person was a bag of half-second segments, pooled by learned attention.": settings["pooling"] == "attention",
        "A person's probability was the mean of their frames'.": settings["pooling"] == "none",
        "Training frames were given random gains and noise, and random levels in the channels whose level did not "
        "separate the training speakers' classes.": settings["augment"] == "voice",
        _scheme_sentence(network, settings): True,
        "The p-value is the larger of a permutation test on fixed predictions and, with several folds, the corrected "
        "resampled t test.": "p_value" in result.summary,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _scheme_sentence(network: dict[str, Any], settings: dict[str, Any]) -> str:
    if network["setting"] == 1:
        return (
            "Each recording's frames were split at random 80/10/10 into training, validation and test frames "
            "(Setting 1), and a second network was trained on labels shuffled between people."
        )
    if settings.get("holdout"):
        held_out = f"The official {settings['holdout']} split was held out"
    elif settings.get("leave_out"):
        held_out = f"Each {settings['leave_out']} was held out in turn"
    else:
        held_out = f"Each of {network['folds']} stratified folds of speakers was held out in turn"
    return f"{held_out} (Setting 2, seed {settings['seed']}); a fifth of the other speakers served for validation."
