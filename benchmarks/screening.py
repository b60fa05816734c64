"""The screener's 35 nested fits against the same steps in scikit-learn, and `predict` on one recording.

python -m benchmarks.screening [--people N] [--features N]
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import voicedask as vd
from benchmarks.timing import best_time, row, timed_command
from tests.models.literal_screener import literal_predictions
from voicedask.analyses.screening.plan import ALL, SPEECH, plan_screening
from voicedask.models.nested import run_experiments

RATE = 16000


def protocol(folder, people, features):
    rows = vd.simulate_table(people, features, effect=0.2, questionnaire="gad7")
    rows.to_csv(folder / "table.csv", index=False)
    study = vd.configure("screening", folder / "table.csv", out=folder)
    cohort = vd.read_cohort(study)
    whole = plan_screening(vd.feature_table(cohort, study), cohort, study).experiments[ALL]
    headline = whole._replace(models={SPEECH: whole.models[SPEECH]})
    with threadpool_limits(1), patch("voicedask.runtime.tasks.worker_count", lambda: 1):
        [outcome] = run_experiments([headline])
        ours = best_time(lambda: run_experiments([headline]))
        start = time.perf_counter()
        theirs = literal_predictions(whole.screener, whole.splits, whole.models[SPEECH], solver={})
        peer = time.perf_counter() - start
    gap = np.median(np.abs(theirs - outcome.validations[SPEECH].predictions))
    assert gap < 0.01, "the two disagree by more than scikit-learn's default tolerance explains"
    row(f"Screener, 35 nested fits, {people:,} x {features}, one core", "scikit-learn", peer, ours, 20)


def hum(path, pitch, seconds, random):
    """Write a simulated voice: a harmonic tone in noise."""
    phase = 2 * np.pi * pitch * np.arange(seconds * RATE) / RATE
    sound = sum(np.sin(k * phase) / k for k in range(1, 12)) / 5 + 0.01 * random.normal(size=len(phase))
    soundfile.write(path, sound, RATE)


def one_recording(folder):
    random, clips, labels = np.random.default_rng(0), folder / "clips", folder / "labels.csv"
    clips.mkdir()
    for i in range(20):
        hum(clips / f"p{i}.wav", random.normal(120 + 80 * (i % 2), 10), 1, random)
    labels.write_text("id,high\n" + "".join(f"p{i},{i % 2}\n" for i in range(20)))
    hum(folder / "new.wav", 190, 10, random)
    study = vd.configure("screening", clips, labels=labels, target="high", families="acoustic", repeats=1, out=folder)
    cohort = vd.read_cohort(study)
    vd.evaluate_screener(vd.feature_table(cohort, study), cohort, study).model.save(folder / "model")

    def extract():
        fresh = vd.configure("features", folder / "new.wav", families="acoustic", out=tempfile.mkdtemp(dir=folder))
        vd.feature_table(vd.read_cohort(fresh, labelled=False), fresh)

    def predict():
        options = ["--model", folder / "model", "--out", tempfile.mkdtemp(dir=folder)]
        timed_command(["-m", "pipelines.predict", folder / "new.wav", *options])

    imports = best_time(lambda: timed_command(["-c", "import numpy, xarray, dask"]))
    budget = 3 * imports + best_time(extract)
    peer = "3 x importing NumPy, xarray and Dask, plus the extraction"
    row("`predict`, one 10 s recording, whole command", peer, budget, best_time(predict), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1744)
    parser.add_argument("--features", type=int, default=150)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        protocol(Path(temporary), arguments.people, arguments.features)
        one_recording(Path(temporary))
