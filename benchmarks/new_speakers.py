"""The network's AUC on new speakers, by training recipe, on simulated cohorts. Accuracy, not speed.

Each cohort has 60 people to train on and 60 to test. The default run trains 15 small networks.
"""

import argparse
import tempfile
from contextlib import nullcontext

import numpy as np

import voicedask as vd
from benchmarks.timing import scratch

PAPER = {"sampling": "natural", "pooling": "none", "augment": "none"}
RECIPES = {
    "default": {},
    "paper": PAPER,
    "paper+balanced": PAPER | {"sampling": "balanced"},
    "paper+focal": PAPER | {"focal": 2},
    "paper+normalise": PAPER | {"normalise": True},
    "no-balance": {"sampling": "natural"},
    "no-attention": {"pooling": "none"},
    "no-augment": {"augment": "none"},
    "default+focal": {"focal": 2},
    "default+normalise": {"normalise": True},
}
COHORTS = {
    "tenth": {"effect_in": "segments", "effect_share": 0.1},
    "null": {"effect": 0},
    "weak-tenth": {"effect_in": "segments", "effect_share": 0.1, "effect": 0.8},
    "weak-throughout": {"effect_in": "segments", "effect_share": 1, "effect": 0.4},
    "tails": {"effect_in": "distribution"},
}
USUAL = [("tenth", "default"), ("tenth", "paper"), ("null", "default")]


def simulated_corpus(cohort, seed, people=60, minutes=1.0):
    """Return the corpus of a simulated cohort, written on first use."""
    out = scratch() / f"speakers-{cohort}-{people}x{minutes}-{seed}"
    if not (out / "ready").exists():
        size = {"participants": people, "test_participants": people, "minutes": minutes}
        with tempfile.TemporaryDirectory() as files:
            vd.simulate_interviews(files, vd.configure("simulate", **size, **COHORTS[cohort]).simulation, seed)
            vd.read_cohort(vd.configure("ingest", files, out=out), labelled=False)
        (out / "ready").touch()
    return out / "corpus.zarr"


def new_speaker_auc(corpus, seed, **options):
    with tempfile.TemporaryDirectory() as out:
        study = vd.configure("gcnn", corpus, out=out, holdout="test", network="small", seed=seed, **options)
        return vd.evaluate_network(vd.read_cohort(study), study).summary["auc_pooled"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--all", action="store_true", help="every recipe on every kind of cohort: 250 networks")
    parser.add_argument("--small", action="store_true", help="only check that this runs")
    arguments = parser.parse_args()
    size, options = ((12, 0.2), {"epochs": 1}) if arguments.small else ((), {})
    seeds = range(1, 2 if arguments.small else arguments.seeds + 1)
    print("| Cohort | Recipe | Mean AUC | Each seed |\n|---|---|---|---|")
    with nullcontext() if arguments.small else vd.local_cluster():
        for cohort, recipe in [(c, r) for c in COHORTS for r in RECIPES] if arguments.all else USUAL:
            corpora = [simulated_corpus(cohort, seed, *size) for seed in seeds]
            aucs = [new_speaker_auc(*run, **RECIPES[recipe], **options) for run in zip(corpora, seeds, strict=True)]
            print(f"| {cohort} | {recipe} | {np.mean(aucs):.2f} | {' '.join(f'{a:.2f}' for a in aucs)} |", flush=True)


if __name__ == "__main__":
    main()
