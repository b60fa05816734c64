"""How time grows with workers and with recordings, on a running cluster: python -m benchmarks.scale [SIZE ...]"""

import resource
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from distributed import Client

import voicedask as vd
from benchmarks.interviews import simulated_interviews
from benchmarks.timing import best_time, row, scratch
from tests.corpus.files import as_text, covarep
from tests.processes import scheduler, worker

CLIP_FRAMES = 500


def clips(count):
    """Return a folder of simulated five-second COVAREP files, a person each. They are links to 100 distinct files."""
    folder = scratch() / f"clips-{count}"
    if not folder.exists():
        folder.mkdir()
        for i in range(count):
            path = folder / f"{i}_COVAREP.csv"
            path.write_text(as_text(covarep(i, CLIP_FRAMES))) if i < 100 else path.hardlink_to(
                folder / f"{i % 100}_COVAREP.csv"
            )
    return folder


def ingest_and_measure(source):
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        study = vd.configure("features", source, out=out)
        vd.feature_table(vd.read_cohort(study, labelled=False), study)
        return time.perf_counter() - start


def cpu_seconds(processes):
    return np.array([sum(process.cpu_times()[:2]) for process in processes])


def main(sizes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(142, 74)), np.arange(142) < 42
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        file = stack.enter_context(scheduler(folder))
        client = stack.enter_context(Client(scheduler_file=str(file)))
        study, seconds = vd.configure("features", simulated_interviews(), out=folder, frames="all"), []
        for count in (1, 2):
            stack.enter_context(worker(file))
            client.wait_for_workers(count)
            ingest_and_measure(clips(200))  # so that every worker has its imports and kernels
            vd.permutation_test(X, y)
            cohort = vd.read_cohort(study, labelled=False)
            anew = study.with_options(out=folder / str(count))
            features = best_time(lambda: vd.feature_table(cohort, anew), 1)  # noqa: B023
            seconds.append((features, best_time(lambda: vd.permutation_test(X, y, permutations=4000), 1)))
        works = "Features of 142 simulated interviews", "4,000 permutations of ten repeats"
        for work, one, two in zip(works, *seconds, strict=True):
            row(f"{work}, two workers", "one worker", one, two, 1.8)

        processes = sorted(psutil.Process().children(), key=lambda child: "scheduler" not in child.cmdline())
        processes.append(psutil.Process())
        print("| Recordings | ms each | Client's peak MB | Scheduler's share of CPU | Client's share |")
        for size in sizes:
            source, before = clips(size), cpu_seconds(processes)
            each, used = ingest_and_measure(source) / size, cpu_seconds(processes) - before
            peak, share = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, used / used.sum()
            print(f"| {size:,} | {1000 * each:.1f} | {peak:.0f} | {share[0]:.1%} | {share[-1]:.1%} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [200, 2000, 20_000])
