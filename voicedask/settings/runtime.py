from dataclasses import dataclass

from voicedask.settings.options import option


@dataclass(frozen=True)
class Runtime:
    """Where it runs"""

    workers: int | None = option(None, "Worker processes to start. Default: one per core.", minimum=1, maximum=10_000)
    scheduler: str | None = option(None, "Use the running Dask scheduler at this address.", metavar="ADDRESS")
    scheduler_file: str | None = option(
        None, "Use the running Dask scheduler that wrote this file.", metavar="FILE", path=True
    )
