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
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from voicedask.errors import RunError
from voicedask.runtime.profiles import Group, Profile

if TYPE_CHECKING:
    from distributed import Client, SpecCluster

LOST_SECONDS = 10.0  # a job whose workers have been gone this long has ended; a nanny restarts one sooner
ROUND_SECONDS = 0.5
LONGEST_PAUSE = 60.0  # between two questions to the queue, or two tries at a job that keeps failing
FAILURES = 3  # in a row, after which a group tries one job at a time


@dataclass
class Job:
    name: str  # its workers have this name, or this name, a dash and a number
    stop: Callable[[], object]
    ended: Callable[[], str | None] = lambda: None  # says what is known, if the job is certainly over
    last_seen: float | None = None  # None while it waits in the queue
    submitted: float = field(default_factory=time.monotonic)
    ask_at: float = field(default_factory=lambda: time.monotonic() + LOST_SECONDS)  # a queue may list it late


Launch = Callable[[str, Group], Job]


@dataclass
class _Jobs:
    """A group's jobs, oldest first, and how starting them has gone."""

    shape: Group
    wanted: int
    jobs: list[Job] = field(default_factory=list)
    failures: int = 0  # refusals, and jobs that ended before they connected
    cause: str = ""
    retry_at: float = 0.0

    def fail(self, cause: str) -> None:
        self.failures, self.cause = min(self.failures + 1, 10), cause
        self.retry_at = time.monotonic() + min(ROUND_SECONDS * 3**self.failures, LONGEST_PAUSE)


class Fleet:
    def __init__(self, client: "Client", profile: Profile, launch: Launch) -> None:
        self.client, self.profile, self.launch = client, profile, launch
        self.groups = {name: _Jobs(shape, shape.minimum) for name, shape in profile.groups.items()}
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
        for group in self.groups.values():
            for job in group.jobs:
                with suppress(Exception):  # one job that will not stop must not keep the others running
                    job.stop()

    @contextmanager
    def working(self, name: str, tasks: int) -> Iterator[None]:
        """Grow the group `name` to suit `tasks`, and keep the fleet from shrinking meanwhile."""
        group = self.groups[name]
        self._busy += 1
        group.wanted = max(group.wanted, min(group.shape.maximum, math.ceil(tasks / group.shape.workers_per_job)))
        try:
            yield
        finally:
            self._busy, self._last_busy = self._busy - 1, time.monotonic()

    def expected(self, name: str) -> int:
        """Return how many workers a group has or may still get. Raises if its jobs keep failing and none is left."""
        group = self.groups[name]
        jobs = group.wanted if group.failures < FAILURES else len(group.jobs)
        if group.wanted and not jobs:
            raise RunError(f"The cluster of {self.profile.path} could not start a job: {group.cause}")
        return jobs * group.shape.workers_per_job

    def _tend(self) -> None:
        while not self._closing.wait(ROUND_SECONDS):
            with suppress(Exception):  # the next round may get through, and the run itself notices a lost scheduler
                self._round()

    def _round(self) -> None:
        now = time.monotonic()
        if self._busy or any(self.client.processing().values()):
            self._last_busy = now
        names = {str(worker["name"]) for worker in self.client.scheduler_info(n_workers=-1)["workers"].values()}
        present = names | {name.rpartition("-")[0] for name in names}
        for group in self.groups.values():
            if now - self._last_busy > self.profile.idle_seconds and not self._busy:
                group.wanted = group.shape.minimum
            _prune(group, present, now)
            self._grow(group)

    def _grow(self, group: _Jobs) -> None:
        def add() -> None:
            group.jobs.append(self.launch(f"{group.shape.name}{next(self._numbers)}", group.shape))

        lacking = group.wanted - len(group.jobs) if time.monotonic() >= group.retry_at else 0
        if group.failures >= FAILURES:
            lacking = min(lacking, all(job.last_seen for job in group.jobs))
        with ThreadPoolExecutor(8) as pool:  # a cloud machine takes a minute to start
            tries = [pool.submit(add) for _ in range(lacking)]
        if refusal := next(filter(None, (one.exception() for one in tries)), None):
            group.fail(str(refusal))


def _prune(group: _Jobs, present: set[str], now: float) -> None:
    """Drop the jobs that have ended, and the newest of those that are not wanted."""
    for job in group.jobs[::-1]:
        if job.name in present:
            group.failures *= job.last_seen is not None
            job.last_seen = now
        if len(group.jobs) > group.wanted or now - (job.last_seen or now) > LOST_SECONDS:
            group.failures = 0  # a queue that was full has room again
            group.jobs.remove(job)
            job.stop()
    # Questions load a queue's controller, so only about the job whose turn comes first, and ever more rarely.
    while (first := next((job for job in group.jobs if not job.last_seen), None)) and now > first.ask_at:
        first.ask_at = now + min(now - first.submitted, LONGEST_PAUSE)
        if cause := first.ended():
            group.fail(cause)
            group.jobs.remove(first)
            first.stop()


def launch_on(cluster: "SpecCluster", kind: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Start and return one job or machine, of dask-jobqueue's or dask-cloudprovider's class `kind`."""

    async def start() -> Any:
        return await kind(getattr(cluster.scheduler, "contact_address", None) or cluster.scheduler.address, **options)

    return cluster.sync(start)
