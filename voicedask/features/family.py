"""What a feature family is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from voicedask.corpus.selection import Speech
    from voicedask.corpus.store import Stored
    from voicedask.features.channel import Channel
    from voicedask.settings.features import Features
    from voicedask.settings.study import Study


@dataclass(frozen=True)
class Undefined:
    """Stands for a measure that has no value for this recording. It becomes NaN, and the reason is reported."""

    reason: str


Measures = dict[str, float | Undefined]
WHISPER_SECONDS_PER_HOUR = 2000


@dataclass(frozen=True)
class Family:
    """Measures of each channel, or of a whole recording. Give one of the two functions."""

    version: int  # raise it whenever the values change, which retires the cached ones
    depends_on: tuple[str, ...] = ()  # the options that the values depend on, beside --frames
    per_channel: Callable[["Channel", "Features"], Measures] | None = None
    per_recording: Callable[["Speech", "Study"], Measures] | None = None
    needs_gpu: bool = False  # runs on GPU workers where there are any
    # Runs once on the client, and returns whatever else the values depend on, such as a dictionary's content.
    identify: Callable[["Study"], object] | None = None
    # Runs on the client before any work that is not cached, to fetch a model that workers will need.
    prepare: Callable[["Study", list["Stored"]], None] | None = None
    seconds_per_hour: float = 0.6  # of one core, roughly; it sizes tasks, and the plan's estimate
    transcribes: bool = False  # audio that comes without its words

    def seconds(self, hours: float, wordless: bool = False) -> float:
        """Return roughly how long one core takes to measure a recording."""
        return 0.005 + hours * (self.seconds_per_hour + WHISPER_SECONDS_PER_HOUR * (self.transcribes and wordless))
