"""Workers as batch jobs of SLURM, PBS, SGE or LSF, or as steps of the SLURM allocation that we are in."""

import logging
import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distributed import Client
from distributed.deploy.spec import ProcessInterface

from voicedask.errors import InputError, require
from voicedask.runtime.fleet import Launch, launch_on
from voicedask.runtime.local import LOOPBACK
from voicedask.runtime.profiles import REMOTE_ENVIRONMENT, Group, Profile

jobqueue = require("dask_jobqueue", "hpc")
require("cryptography", "hpc")

_CLUSTERS = {"slurm": "SLURM", "allocation": "SLURM", "pbs": "PBS", "sge": "SGE", "lsf": "LSF"}
# Read by the scheduler's side, and not by each job.
_CLUSTER_OPTIONS = ("scheduler_options", "shared_temp_directory")


class Step(jobqueue.slurm.SLURMJob):  # type: ignore[name-defined]
    """A job that srun starts at once, on a node of the allocation."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        shape = ["--nodes=1", "--ntasks=1", "--exact", f"--cpus-per-task={self.worker_cores}"]
        memory = f"--mem={self.worker_memory >> 20}M"
        self.command = ["srun", "--quiet", *shape, memory, *self.job_extra_directives, "bash", "-c", self.job_script()]

    async def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL)
        await ProcessInterface.start(self)  # marks it as running, without the sbatch of the class between

    async def close(self) -> None:
        self.process.terminate()


@contextmanager
def start(profile: Profile) -> Iterator[tuple[Client, Launch]]:
    """Start a scheduler here, with a certificate made for this run, and yield its client and a way to add jobs."""
    if profile.kind == "allocation" and "SLURM_JOB_ID" not in os.environ:
        raise InputError(f"The profile {profile.path} runs inside a SLURM allocation. Use sbatch or salloc first.")
    preview(profile)  # a mistake in the GPU group shows now, and not when training is due
    options = profile.groups["cpu"].options
    keys = Path(options.get("shared_temp_directory", "~/.cache/voicedask")).expanduser()  # nodes must see this folder
    keys.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (
        _cluster_class(profile)(
            **_job_options(profile.groups["cpu"]),
            security=True,
            protocol="tls://",
            shared_temp_directory=str(keys),
            scheduler_options={"dashboard_address": f"{LOOPBACK}:0", **options.get("scheduler_options", {})},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        shared = {key: cluster.new_spec["options"][key] for key in ("security", "protocol", "interface")}
        cluster.new_spec["options"] = shared  # so that the GPU group inherits nothing from the CPU group
        kind = Step if profile.kind == "allocation" else None
        yield client, lambda name, group: launch_on(cluster, _job_options(group) | {"name": name}, kind)


def preview(profile: Profile) -> str:
    """Return each group's job script, without the run's address and certificate."""
    job = _cluster_class(profile).job_cls
    try:
        groups = profile.groups.values()
        return "\n".join(
            job("tls://SCHEDULER", name=group.name, **_job_options(group)).job_script() for group in groups
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"dask-jobqueue cannot use the profile {profile.path}: {error}") from error


def _cluster_class(profile: Profile) -> Any:
    return getattr(jobqueue, f"{_CLUSTERS[profile.kind]}Cluster")


def _job_options(group: Group) -> dict[str, Any]:
    options = {key: value for key, value in group.options.items() if key not in _CLUSTER_OPTIONS}
    exports = [f"export {name}={shlex.quote(value)}" for name, value in REMOTE_ENVIRONMENT.items()]
    return {"job_name": "voicedask", "death_timeout": 60, **options} | {
        "cores": group.cores,
        "processes": group.workers_per_job,
        "job_script_prologue": ["umask 077", *exports, *options.get("job_script_prologue", [])],
        "worker_extra_args": [*group.worker_arguments, *options.get("worker_extra_args", [])],
    }
