"""The simulate pipeline's result: what was planted in the cohort that it wrote."""

from voicedask.corpus.sources import write_simulated
from voicedask.evaluation.result import Result, shareable_settings
from voicedask.readers.frame_files import COVAREP_CHANNELS
from voicedask.settings.study import Study
from voicedask.simulation.frames import AFFECTED


def simulate_cohort(study: Study) -> Result:
    """Write simulated interviews and labels to `study.folder`, which any pipeline then takes as its SOURCE."""
    settings = study.simulation
    people = write_simulated(study.folder, settings, study.evaluation.seed)
    splits = people.groupby("split", sort=False)["PHQ8_Binary"].agg(people="size", depressed="sum").reset_index()
    summary = {
        "pipeline": study.pipeline,
        "simulated": True,
        "participants": len(people),
        "planted_channels": [COVAREP_CHANNELS[channel] for channel in AFFECTED] if settings.effect else [],
        "settings": shareable_settings(study),
    }
    return Result(summary, {"simulated_splits": splits})
