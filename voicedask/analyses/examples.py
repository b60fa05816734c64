"""Example recurrence plots for the report: a few seconds of one channel, from one unnamed recording per class."""

from typing import Any

import dask
import numpy as np

from voicedask.arrays import IntArray, generator
from voicedask.corpus.cohort import Cohort
from voicedask.corpus.selection import read_speech
from voicedask.corpus.store import Stored
from voicedask.evaluation.result import Result
from voicedask.features.channel import Channel
from voicedask.features.recurrence import rate
from voicedask.runtime.tasks import parcel, run_tasks
from voicedask.settings.features import Features
from voicedask.settings.study import Study

WINDOW = 300  # frames
PREFERRED = ("mcep_1", "mfcc_1")  # spectral tilt, which unlike pitch has a value in every frame


def recurrence_examples(cohort: Cohort, study: Study) -> Result:
    """Return example plots, or an empty result for a table of ready features.

    `arrays["recurrence_plot_<k>"]` is a square of 1 (recurs), 0 and -1 (a gap), and `summary["recurrence_examples"][k]`
    gives its `group`, `channel`, `seconds` and the whole recording's `rate`.
    """
    if not cohort.stored:
        return Result()
    channels = list(cohort.stored[0].layout.channels)
    channel = next((name for name in channels if name.lower() in PREFERRED), channels[0])
    labels = np.asarray(cohort.y)[cohort.recordings["case"].to_numpy()]
    classes = cohort.target.classes if cohort.target else None
    groups = {name: labels == label for label, name in enumerate(classes or ())} or {"": np.ones(len(labels), bool)}

    # Drawn by lot, since "the first of each class" would tell a reader whose label is which.
    lots = generator(study.evaluation.seed, "examples")
    chosen = {name: cohort.stored[lots.choice(np.flatnonzero(rows))] for name, rows in groups.items() if rows.any()}
    tasks = [dask.delayed(_example)(parcel(stored), channel, parcel(study.features)) for stored in chosen.values()]
    found = zip(chosen, run_tasks(tasks, "Example plots"), strict=True)
    drawn = [(name, example[0], example[1]) for name, example in found if example]
    return Result(
        summary={"recurrence_examples": [{"group": name, "channel": channel, **facts} for name, _, facts in drawn]},
        arrays={f"recurrence_plot_{k}": plot for k, (_, plot, _) in enumerate(drawn)},
    )


def _example(stored: Stored, name: str, settings: Features) -> tuple[IntArray, dict[str, Any]] | None:
    """Plot the window that has the most valid frames, at the whole recording's threshold."""
    speech = read_speech(stored, settings.frames)
    channel = Channel(speech.values[:, list(speech.channels).index(name)])
    if not channel.count:
        return None
    size = min(WINDOW, len(channel))
    valid_so_far = np.cumsum(np.append(0, channel.present))
    start = int(np.argmax(valid_so_far[size:] - valid_so_far[:-size]))
    distances = np.abs(np.subtract.outer(*[channel.x[start : start + size]] * 2))
    plot = np.where(np.isnan(distances), -1, distances <= settings.radius * channel.sd).astype(np.int8)
    return plot, {"seconds": size / speech.rate, "rate": rate(channel, settings.radius)}
