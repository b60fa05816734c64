"""The Dask cluster of a run: this machine's, one that is already running, or one started from a profile."""

import importlib
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from voicedask.errors import InputError, RunError
from voicedask.runtime.fleet import Fleet
from voicedask.runtime.local import local_cluster, local_worker_count, visible_gpus
from voicedask.runtime.profiles import KINDS, Profile, read_profile
from voicedask.settings.runtime import Runtime

if TYPE_CHECKING:
    from distributed import Client

WAIT_SECONDS = 120.0
SMALL_WORK = 8.0  # seconds of one core, which threads finish before worker processes have loaded their libraries

WorkerCheck = Callable[["Client", list[str]], None]  # raises if one of these workers is unfit


@dataclass
class _Request:
    """The cluster that `cluster` was asked for."""

    runtime: Runtime
    profile: Profile | None
    check: WorkerCheck | None
    stack: ExitStack = field(default_factory=ExitStack)
    client: "Client | None" = None
    fleet: Fleet | None = None
    checked: set[str] = field(default_factory=set)


_requests: list[_Request] = []


@contextmanager
def cluster(runtime: Runtime, check: WorkerCheck | None = None) -> Iterator[None]:
    """Run the enclosed work where `runtime` says, on workers that pass `check`.

    Workers start on first use, so neither a mistake in the input nor cached work waits for a queue.
    """
    if sum(map(bool, (runtime.cluster, runtime.scheduler, runtime.scheduler_file))) > 1:
        raise InputError("Give only one of --cluster, --scheduler and --scheduler-file.")
    profile = read_profile(runtime.cluster, runtime.workers) if runtime.cluster else None
    request = _Request(runtime, profile and replace(profile, wait_seconds=runtime.wait or profile.wait_seconds), check)
    _requests.append(request)
    try:
        with request.stack:
            if runtime.scheduler or runtime.scheduler_file:
                request.client = request.stack.enter_context(_connect(runtime))
            yield
    finally:
        _requests.pop()


def active_client(start: bool = True) -> "Client | None":
    """Return the client that work runs on, or None for threads. `start=False` spares starting local workers."""
    if not _requests:
        try:
            return sys.modules["distributed"].default_client() if "distributed" in sys.modules else None
        except ValueError:
            return None
    request = _requests[-1]
    if request.client is None and request.profile:
        request.client, launch = request.stack.enter_context(backend(request.profile).start(request.profile))
        request.fleet = request.stack.enter_context(Fleet(request.client, request.profile, launch))
    elif request.client is None and start:
        request.client = request.stack.enter_context(local_cluster(request.runtime.workers))
    return request.client


def repays_workers(seconds: float) -> bool:
    """Tell whether to start this machine's workers for that much work. With --workers, any work does."""
    return seconds > SMALL_WORK or bool(_requests and _requests[-1].runtime.workers)


def backend(profile: Profile) -> ModuleType:
    """Return the module with `start` and `preview` for a profile's kind."""
    return importlib.import_module(f"voicedask.runtime.{KINDS[profile.kind]}")


def worker_count() -> int:
    """Return how many tasks can run at once, without starting anything."""
    if _requests and (profile := _requests[-1].profile):
        return profile.groups["cpu"].maximum * profile.groups["cpu"].cores
    if client := active_client(start=False):
        return max(1, sum(client.nthreads().values()))
    return (_requests and _requests[-1].runtime.workers) or local_worker_count()


def working(tasks: int, group: str = "cpu") -> AbstractContextManager[None]:
    """Tell a cluster that we started that this many tasks are due."""
    fleet = _requests[-1].fleet if _requests else None
    return fleet.working(group, tasks) if fleet else nullcontext()


def await_workers(client: "Client", gpu: bool = False, wanted: int = 1) -> dict[str, Any]:
    """Return the workers, or those with a GPU, once there is one and each newcomer has passed the run's check.

    While a profile's jobs are on their way, it waits for `wanted` workers, until the time to wait runs out.
    """
    request = _requests[-1] if _requests else _Request(Runtime(), None, None)
    limit = request.profile.wait_seconds if request.profile else request.runtime.wait or WAIT_SECONDS
    deadline = time.monotonic() + limit
    while len(workers := _workers(client, gpu)) < wanted:
        expected = request.fleet.expected("gpu" if gpu else "cpu") if request.fleet else 1
        late = time.monotonic() > deadline
        if workers and (late or len(workers) >= expected):
            break
        if late:
            raise RunError(
                f"The cluster has had no {'GPU ' * gpu}worker for {limit:.0f} s. Check that its jobs are running, "
                "can reach the scheduler and are not paused for lack of memory, or give a longer --wait."
            )
        time.sleep(0.2)
    if request.check and (newcomers := sorted(workers.keys() - request.checked)):
        request.check(client, newcomers)
        request.checked.update(newcomers)
    return workers


def gpu_workers() -> list[str]:
    """Return the addresses of the workers that offer a GPU. A profile's GPU group is started, and waited for."""
    if (client := active_client(start=bool(visible_gpus()))) is None:
        return []
    if _requests and (profile := _requests[-1].profile) and "gpu" in profile.groups:
        with working(profile.groups["gpu"].maximum, "gpu"):
            return sorted(await_workers(client, gpu=True))
    return sorted(_workers(client, gpu=True))


def _workers(client: "Client", gpu: bool) -> dict[str, Any]:
    if client.status != "running":
        raise RunError("The connection to the scheduler was lost.")
    workers = client.scheduler_info(n_workers=-1)["workers"]
    active = {address: worker for address, worker in workers.items() if worker["status"] != "paused"}
    return {address: worker for address, worker in active.items() if not gpu or worker["resources"].get("GPU")}


def _connect(runtime: Runtime) -> "Client":
    from distributed import Client

    # A lost scheduler is reported in one sentence. Dask would add the traceback of its attempt to reconnect.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    if runtime.scheduler_file:  # Dask would wait for the file for ever
        deadline = time.monotonic() + (runtime.wait or 15)
        while not Path(runtime.scheduler_file).exists():
            if time.monotonic() > deadline:
                raise InputError(f"{runtime.scheduler_file} does not exist. Start the scheduler that writes it.")
            time.sleep(0.2)
    try:
        return Client(runtime.scheduler, scheduler_file=runtime.scheduler_file, timeout=runtime.wait or 15)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {runtime.scheduler or runtime.scheduler_file} ({error}). "
            "Start it, check its certificate if it has one, or leave the option out to run on this machine."
        ) from error
