"""Workers on cloud machines, through one of dask-cloudprovider's managers of virtual machines."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client

from voicedask.errors import InputError, require
from voicedask.runtime.fleet import Launch, launch_on
from voicedask.runtime.local import LOOPBACK
from voicedask.runtime.profiles import REMOTE_ENVIRONMENT, Group, Profile

require("dask_cloudprovider", "cloud")


@contextmanager
def start(profile: Profile) -> Iterator[tuple[Client, Launch]]:
    """Start a scheduler's machine, with a certificate made for this run, and yield a way to add workers' machines."""
    manager, options = _manager(profile), manager_options(profile)
    shared = profile.groups["cpu"].options

    def launch(name: str, group: Group) -> Any:
        own = {key: value for key, value in group.options.items() if value != shared.get(key)}
        worker = {"nthreads": 1, "resources": {"GPU": 1}} if group.name == "gpu" else {"nthreads": group.cores}
        return launch_on(cluster, own | {"worker_options": options["worker_options"] | worker})

    # The manager writes its certificate into Dask's configuration, which must not outlast the cluster.
    with (
        dask.config.set({"distributed.comm": dask.config.merge(dask.config.get("distributed.comm"))}),
        manager(**options) as cluster,
        Client(cluster) as client,
    ):
        yield client, launch


def preview(profile: Profile) -> str:
    machines = [f"{name}: {group.options.get('instance_type', '')}" for name, group in profile.groups.items()]
    return f"{profile.groups['cpu'].options.get('manager')} would start these machines: {'; '.join(machines)}"


def manager_options(profile: Profile) -> dict[str, Any]:
    options = {key: value for key, value in profile.groups["cpu"].options.items() if key != "manager"}
    private = {"dashboard_address": f"{LOOPBACK}:0"}
    # The idle timeout ends the scheduler, and so its machine, should this client be killed.
    scheduler = {**private, "idle_timeout": f"{profile.wait_seconds + 600:.0f}s"}
    return options | {
        "n_workers": 0,
        "security": True,
        "env_vars": REMOTE_ENVIRONMENT | options.get("env_vars", {}),
        "scheduler_options": scheduler | options.get("scheduler_options", {}),
        "worker_options": {**private, "death_timeout": 60} | options.get("worker_options", {}),
    }


def _manager(profile: Profile) -> Any:
    module, _, name = profile.groups["cpu"].options.get("manager", "").rpartition(".")
    if not module or not hasattr(provider := require(module, "cloud"), name):
        raise InputError(f'The profile {profile.path} needs a manager, such as "dask_cloudprovider.aws.EC2Cluster".')
    return getattr(provider, name)
