from dataclasses import dataclass
from typing import Literal

from voicedask.settings.options import option


@dataclass(frozen=True)
class Simulation:
    """The simulated cohort"""

    participants: int = option(60, "People in the train and dev splits; 30% are depressed.", minimum=4, maximum=100_000)
    test_participants: int = option(0, "Further people, in an official test split.", minimum=0, maximum=100_000)
    minutes: float = option(0.5, "Length of each interview.", minimum=0.02, maximum=120)
    effect: float = option(
        1.2,
        "Size of the effect planted in eight channels at a PHQ-8 score of 14, in SDs between speakers "
        "(for segments, SDs of the channel). 0 gives a null cohort.",
        minimum=0,
        maximum=5,
    )
    effect_in: Literal["distribution", "order", "segments"] = option(
        "distribution",
        "Where the effect lives: in the distribution of values, which the recurrence rate sees; only in their time "
        "order, which determinism sees; or as a shift in some segments of a person's speech, for the graph network.",
    )
    effect_share: float = option(0.1, "Share of a person's speech in those segments.", minimum=0, maximum=1)
    speaker_spread: float = option(
        1.0, "How much voices differ apart from the effect; with 0, nobody can be recognised.", minimum=0, maximum=5
    )
