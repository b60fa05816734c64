"""The Dask cluster of a run: this machine's, or one that is already running."""

import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from voicedask.errors import InputError
from voicedask.settings.runtime import Runtime

if TYPE_CHECKING:
    from distributed import Client

LOOPBACK = "127.0.0.1"
WORKER_ENVIRONMENT = {
    # One thread a worker: thread pools inside every worker fight over the same cores.
    **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"),
    # Dask's own malloc setting hands every large array back to the system, to be faulted in again page by page.
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
}
# Ctrl-C reaches the whole process group. The client alone handles it, and closes the workers.
IGNORE_INTERRUPT = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


@dataclass
class _Request:
    """The cluster that `cluster` was asked for, which starts when work first needs it."""

    runtime: Runtime
    stack: ExitStack = field(default_factory=ExitStack)
    client: "Client | None" = None


_requests: list[_Request] = []


@contextmanager
def cluster(runtime: Runtime) -> Iterator[None]:
    """Run the enclosed work where `runtime` says. Local workers start on first use, so cached work waits for none."""
    request = _Request(runtime)
    _requests.append(request)
    try:
        with request.stack:
            if runtime.scheduler or runtime.scheduler_file:
                request.client = request.stack.enter_context(_connect(runtime))
            yield
    finally:
        _requests.remove(request)


def active_client(start: bool = True) -> "Client | None":
    """Return the client that work runs on, or None for threads. `start` starts a local cluster that is due."""
    if _requests:
        request = _requests[-1]
        if request.client is None and start:
            request.client = request.stack.enter_context(local_cluster(request.runtime.workers))
        return request.client
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def worker_count() -> int:
    """Return how many tasks can run at once, without starting anything."""
    if client := active_client(start=False):
        return max(1, sum(client.nthreads().values()))
    return (_requests and _requests[-1].runtime.workers) or _local_worker_count()


def gpu_workers() -> list[str]:
    """Return the addresses of the workers that offer a GPU resource."""
    client = active_client(start=bool(_visible_gpus()))
    workers = client.scheduler_info(n_workers=-1)["workers"] if client else {}
    return sorted(address for address, worker in workers.items() if worker["resources"].get("GPU"))


@contextmanager
def local_cluster(workers: int | None = None) -> Iterator["Client"]:
    """Start single-threaded workers on loopback, the first ones with a GPU each, and yield their client."""
    import dask
    from distributed import Client, Nanny, Scheduler, SpecCluster

    gpus = _visible_gpus()
    listening = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "dashboard": False}

    def worker(index: int) -> dict[str, Any]:
        options = {**listening, "nthreads": 1, "memory_limit": 0, "preload": [IGNORE_INTERRUPT]}
        if index < len(gpus):
            options |= {"resources": {"GPU": 1}, "env": {"CUDA_VISIBLE_DEVICES": gpus[index]}}
        return {"cls": Nanny, "options": options | {"silence_logs": logging.CRITICAL}}

    config = {
        "distributed.nanny.pre-spawn-environ": WORKER_ENVIRONMENT,
        "distributed.worker.profile.enabled": False,
        "distributed.admin.large-graph-warning-threshold": "1GB",
    }
    with (
        dask.config.set(config),
        SpecCluster(
            scheduler={"cls": Scheduler, "options": {**listening, "port": 0}},
            workers={i: worker(i) for i in range(workers or max(_local_worker_count(), len(gpus)))},
            silence_logs=logging.CRITICAL,
        ) as started,
        Client(started) as client,
    ):
        yield client


def _connect(runtime: Runtime) -> "Client":
    from distributed import Client

    try:
        return Client(runtime.scheduler, scheduler_file=runtime.scheduler_file, timeout=15)
    except (OSError, TimeoutError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {runtime.scheduler or runtime.scheduler_file} ({error}). "
            "Start it, or leave the option out to run on this machine."
        ) from error


def _local_worker_count() -> int:
    import psutil
    from dask.system import CPU_COUNT

    return max(1, min(CPU_COUNT, psutil.virtual_memory().total >> 30))  # a worker may need 1 GB


def _visible_gpus() -> list[str]:
    """Return this machine's CUDA devices, without the seconds that importing torch takes."""
    if not shutil.which("nvidia-smi"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [device for device in visible.split(",") if device not in ("", "-1")]
    found = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return found.stdout.split() if found.returncode == 0 else []
