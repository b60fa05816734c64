"""What the benchmarks share: timers, and one row format."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil


def best_time(function, repeats=3):
    """Return the shortest of `repeats` runs, in seconds. Call `function` once before, if it compiles."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def timed_command(arguments):
    """Run `python *arguments`; return its seconds and the peak memory of its largest process, in MB."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(OSError, psutil.Error):
                peak = max(peak, *(peak_memory(member) for member in [process, *process.children(recursive=True)]))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            raise subprocess.SubprocessError(log.read().decode()[-3000:])
    return seconds, peak / 1e6


def peak_memory(process):
    if not psutil.LINUX:
        return process.memory_info().rss
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int((status.partition("VmHWM:")[2].split() or [0])[0])


@contextmanager
def running_cluster(workers):
    """Start `dask scheduler` and single-threaded workers on loopback, and make a client of theirs the active one."""
    from distributed import Client

    from tests.processes import scheduler, worker

    with ExitStack() as stack:
        file = stack.enter_context(scheduler(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        for _ in range(workers):
            stack.enter_context(worker(file))
        client = stack.enter_context(Client(scheduler_file=str(file)))
        client.wait_for_workers(workers)
        yield client


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def row(work, peer, peer_seconds, our_seconds, target=""):
    """Print one row of the table in docs/speed.md."""
    ratio = peer_seconds / our_seconds
    target = f"{target}x" if isinstance(target, int | float) else target
    times = f"{duration(peer_seconds)} | {duration(our_seconds)}"
    print(f"| {work} | {peer} | {times} | {ratio:,.{0 if ratio >= 20 else 2}f}x | {target} |", flush=True)


def scratch():
    """Return the folder where large simulated inputs are kept between runs."""
    folder = Path(os.environ.get("VOICEDASK_BENCHMARK_DATA", Path(tempfile.gettempdir()) / "voicedask-benchmarks"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder
