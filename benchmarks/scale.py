"""Two workers beside one; or, given numbers of recordings, how time grows with them. Both on a running cluster."""

import resource
import sys
import tempfile
import time
from functools import partial

import numpy as np
import psutil

import voicedask as vd
from benchmarks.inputs import interviews
from benchmarks.timing import best_time, row, running_cluster, scratch
from tests.corpus.files import as_text, covarep

CLIP_FRAMES = 500


def clips(count):
    """Return a folder of simulated five-second COVAREP files, a person each. They are links to 100 distinct files."""
    folder = scratch() / f"clips-{count}"
    if not folder.exists():
        folder.mkdir()
        for i in range(count):
            if i < 100:
                (folder / f"{i}_COVAREP.csv").write_text(as_text(covarep(i, CLIP_FRAMES)))
            else:
                (folder / f"{i}_COVAREP.csv").hardlink_to(folder / f"{i % 100}_COVAREP.csv")
    return folder


def ingest_and_measure(source):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        study = vd.configure("features", source, out=out)
        vd.feature_table(vd.read_cohort(study, labelled=False), study)
        return time.perf_counter() - start


def cpu_seconds(processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def two_workers():
    X, y, seconds = np.random.default_rng(0).normal(size=(142, 74)), np.arange(142) < 42, []
    with tempfile.TemporaryDirectory() as out:
        study = vd.configure("features", interviews(), out=out, frames="all")
        cohort = vd.read_cohort(study, labelled=False)
        for count in (1, 2):
            with running_cluster(count):
                ingest_and_measure(clips(200))  # so that every worker has its imports and kernels
                vd.permutation_test(X, y)
                features = best_time(partial(vd.feature_table, cohort, study.with_options(out=f"{out}/{count}")), 1)
                seconds.append((features, best_time(partial(vd.permutation_test, X, y, permutations=4000), 1)))
    works = "Features of 142 simulated interviews", "4,000 permutations of ten repeats"
    for work, one, two in zip(works, *seconds, strict=True):
        row(f"{work}, two workers", "one worker", one, two, 1.8)


def many_recordings(sizes):
    with running_cluster(2):
        ingest_and_measure(clips(200))
        processes = sorted(psutil.Process().children(), key=lambda child: "scheduler" not in child.cmdline())
        processes.append(psutil.Process())
        print("| Recordings | ms each | Client's peak MB | Scheduler's share of CPU | Client's share |")
        for size in sizes:
            source, before = clips(size), cpu_seconds(processes)
            each, used = ingest_and_measure(source) / size, cpu_seconds(processes) - before
            peak, share = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, used / used.sum()
            print(f"| {size:,} | {1000 * each:.1f} | {peak:.0f} | {share[0]:.1%} | {share[-1]:.1%} |", flush=True)


if __name__ == "__main__":
    many_recordings(map(int, sys.argv[1:])) if sys.argv[1:] else two_workers()
