"""The jobs of a cluster that we started: as many as the work needs, replaced when they end, returned when idle.

Dask's own adaptive scaling has one kind of worker, and would retire a rank in the middle of training.
"""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from voicedask.errors import RunError
from voicedask.runtime.profiles import Group, Profile

if TYPE_CHECKING:
    from distributed import Client, SpecCluster

LOST_SECONDS = 10.0  # a job whose workers have been gone this long has ended; a nanny restarts one sooner


@dataclass
class Job:
    name: str  # its workers have this name, or this name, a dash and a number
    stop: Callable[[], object]
    last_seen: float | None = None  # None while it waits in the queue


Launch = Callable[[str, Group], Job]


class Fleet:
    def __init__(self, client: "Client", profile: Profile, launch: Launch) -> None:
        self.client, self.profile, self.launch = client, profile, launch
        self.jobs: dict[str, list[Job]] = {name: [] for name in profile.groups}
        self.wanted = {name: group.minimum for name, group in profile.groups.items()}
        self.error: Exception | None = None
        self._busy, self._last_busy = 0, time.monotonic()
        self._numbers = itertools.count()
        self._closing = threading.Event()
        self._tender = threading.Thread(target=self._tend, daemon=True)

    def __enter__(self) -> "Fleet":
        self._tender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._tender.join()
        for job in itertools.chain(*self.jobs.values()):
            with suppress(Exception):  # one job that will not stop must not keep the others running
                job.stop()

    @contextmanager
    def working(self, group: str, tasks: int) -> Iterator[None]:
        """Grow `group` to suit `tasks`, and keep the fleet from shrinking meanwhile."""
        shape = self.profile.groups[group]
        self._busy += 1
        self.wanted[group] = max(self.wanted[group], min(shape.maximum, math.ceil(tasks / shape.workers_per_job)))
        try:
            yield
        finally:
            self._busy, self._last_busy = self._busy - 1, time.monotonic()

    def _tend(self) -> None:
        failures = 0
        while not self._closing.wait(min(0.5 * 3**failures, 60)):
            try:
                self._resize()
                failures, self.error = 0, None
            except Exception as error:  # a busy queue refuses now and then
                failures = min(failures + 1, 10)
                if failures >= 3:  # raised only where the run has no worker to go on with
                    self.error = RunError(f"The cluster of {self.profile.path} could not start a job: {error}")

    def _resize(self) -> None:
        now = time.monotonic()
        if self._busy or any(self.client.processing().values()):
            self._last_busy = now
        elif now - self._last_busy > self.profile.idle_seconds:
            self.wanted = {name: group.minimum for name, group in self.profile.groups.items()}
        names = {str(worker["name"]) for worker in self.client.scheduler_info(n_workers=-1)["workers"].values()}
        present = names | {name.rpartition("-")[0] for name in names}
        for group, jobs in self.jobs.items():
            for job in list(jobs):
                job.last_seen = now if job.name in present else job.last_seen
                if len(jobs) > self.wanted[group] or now - (job.last_seen or now) > LOST_SECONDS:
                    jobs.remove(job)
                    job.stop()
            with ThreadPoolExecutor(8) as pool:  # a cloud machine takes a minute to start
                list(pool.map(self._add, [group] * (self.wanted[group] - len(jobs))))

    def _add(self, group: str) -> None:
        self.jobs[group].append(self.launch(f"{group}{next(self._numbers)}", self.profile.groups[group]))


def launch_on(cluster: "SpecCluster", options: dict[str, Any], kind: type | None = None) -> Job:
    """Start one job of a dask-jobqueue or dask-cloudprovider cluster, with `options` over the cluster's own."""

    async def start() -> Any:
        address = getattr(cluster.scheduler, "contact_address", None) or cluster.scheduler.address
        return await (kind or cluster.new_spec["cls"])(address, **cluster.new_spec["options"] | options)

    job = cluster.sync(start)
    return Job(job.name, lambda: cluster.sync(job.close))
