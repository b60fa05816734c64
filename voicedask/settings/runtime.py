from dataclasses import dataclass

from voicedask.settings.options import option


@dataclass(frozen=True)
class Runtime:
    """Where it runs"""

    workers: int | None = option(
        None,
        "Worker processes to start, at most. Default: the profile's, or one per core for all but small work.",
        minimum=1,
        maximum=10_000,
    )
    scheduler: str | None = option(None, "Use the running Dask scheduler at this address.", metavar="ADDRESS")
    scheduler_file: str | None = option(
        None, "Use the running Dask scheduler that wrote this file.", metavar="FILE", path=True
    )
    cluster: str | None = option(
        None, "Start the cluster of a profile: slurm, pbs, sge, lsf, allocation, kubernetes, ec2, or your TOML file."
    )
    wait: float | None = option(
        None,
        "Give up after this long without any worker. Default: 120, or the profile's.",
        minimum=1,
        metavar="SECONDS",
    )
    dry_run: bool = option(False, "Print the plan, with estimates of time, memory and disk, and stop.")
    stage: bool = option(False, "Download the pretrained models that this run needs, and stop.")
