from dataclasses import dataclass
from typing import Literal

from voicedask.settings.options import option

FrameChoice = Literal["participant", "voiced", "all"]


@dataclass(frozen=True)
class Features:
    """Frames and features"""

    frames: FrameChoice = option(
        "participant",
        "Which frames count: the participant's turns, the voiced frames among them, or every row as stored.",
        defaults={"correlations": "voiced", "gcnn": "voiced"},
        paper={"permutation": "all", "bootstrap": "all", "compare": "all", "features": "all"},
    )
    families: tuple[str, ...] = option(
        ("recurrence",),
        "Feature families; join them with + for a union.",
        defaults={"screening": ("acoustic", "linguistic")},
        metavar="A,B",
        commas=True,
    )
    radius: float = option(0.2, "Frames recur within this many standard deviations.", minimum=0)
