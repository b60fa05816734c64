"""A simulated corpus of the graph-network paper's size: 185 people, 6.6 million frames, 65 correlated channels."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from upath import UPath

from benchmarks.timing import scratch
from voicedask.corpus.index import Index, write_index
from voicedask.corpus.store import Layout, Stored, write_frames
from voicedask.readers.files import File
from voicedask.readers.recordings import Recording

PEOPLE, FRAMES, CHANNELS = 185, 35_890, 65


def gaussian_corpus(people=PEOPLE, frames=FRAMES):
    """Return the corpus, written on first use. In its labels, a third of people are positive and shifted a little."""
    corpus = UPath(scratch() / f"gaussian-{people}x{frames}.zarr")
    labels = corpus / "labels" / "labels.csv"
    if labels.exists():
        return corpus
    layout = Layout("covarep", tuple(f"channel_{i}" for i in range(CHANNELS)), 100.0, 0.005, None, ())
    rng = np.random.default_rng(0)
    loadings = (rng.normal(size=(CHANNELS, 8)) * rng.random((CHANNELS, 1))).astype(np.float32)
    positive = np.arange(people) % 3 == 0

    def store(row):
        rng, name = np.random.default_rng(row + 1), f"p{row:04}"
        values = rng.standard_normal((CHANNELS, frames), np.float32)
        values += loadings @ rng.standard_normal((8, frames), np.float32) + rng.normal(0, 0.1, (CHANNELS, 1))
        values[:8] += 0.3 * positive[row]
        write_frames(str(corpus), layout, row, values.T)
        quality = dict.fromkeys(("total_frames", "participant_frames"), frames) | {"non_finite_values": 0}
        quality |= dict.fromkeys(("duration_s", "speech_s"), frames / layout.rate)
        recording = Recording(name, name, "covarep", File(name, 0, name))
        return Stored(str(corpus), layout, recording, row, frames, name, name, quality, False, False, None, True)

    with ThreadPoolExecutor() as threads:
        stored = {one.name: one for one in threads.map(store, range(people))}
    write_index(Index(str(corpus), "covarep", layout, people, stored))
    labels.parent.mkdir(exist_ok=True)
    split = np.where(np.arange(people) % 5, "train", "dev")
    table = pd.DataFrame({"participant": list(stored), "PHQ8_Score": 3 + 12 * positive, "split": split})
    table.to_csv(labels.path, index=False)
    return corpus
