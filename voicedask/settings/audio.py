import os
from dataclasses import dataclass
from typing import Literal

from voicedask.settings.options import absolute, option


@dataclass(frozen=True)
class Audio:
    """Audio and text"""

    sample_rate: Literal[8000, 16000] = option(
        16000, "All audio is analysed at this rate, in Hz. Use 8000 where any of it came through a telephone."
    )
    channel: int | None = option(
        None,
        "The participant's channel in stereo calls: 1 is left, 2 is right. Otherwise channels are mixed.",
        minimum=1,
    )
    dictionary: str | None = option(
        None,
        "Your LIWC .dic or .dicx, for the linguistic family, in place of the built-in English categories.",
        metavar="FILE",
        path=True,
    )
    whisper: str = option(
        "openai/whisper-small",
        "The Whisper model that transcribes recordings without text: a Hugging Face name or a folder.",
        metavar="MODEL",
    )
    language: str = option("en", "The language that Whisper transcribes, as a code such as en or de.", metavar="CODE")
    embedding_model: str = option(
        "facebook/wav2vec2-base-960h",
        "The wav2vec 2.0, HuBERT or WavLM model of the embedding family: a Hugging Face name or a folder.",
        metavar="MODEL",
    )
    embedding_layer: int | None = option(
        None, "The transformer layer that the embedding family pools. Otherwise the middle one.", minimum=1
    )

    def __post_init__(self) -> None:
        for name in ("whisper", "embedding_model"):
            if os.path.isdir(folder := absolute(getattr(self, name))):  # workers have another working folder
                object.__setattr__(self, name, folder)
