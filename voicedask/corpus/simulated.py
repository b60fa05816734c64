"""Writing simulated interviews on the workers."""

import pandas as pd
from dask import delayed
from upath import UPath

from voicedask.runtime.tasks import batches, parcel, run_tasks
from voicedask.settings.simulation import Simulation
from voicedask.simulation.frames import RATE
from voicedask.simulation.interviews import Job, run_in_turn, simulate_interviews


def simulate_on_workers(folder: UPath, settings: Simulation, seed: int = 42) -> pd.DataFrame:
    """Do as `simulate_interviews`, with the people spread over the workers."""

    def spread(jobs: list[Job]) -> None:
        grouped = batches(jobs, [60 * RATE * settings.minutes] * len(jobs))
        run_tasks([delayed(run_in_turn)(parcel(batch)) for batch in grouped], "Simulating interviews")

    return simulate_interviews(folder, settings, seed, spread)
