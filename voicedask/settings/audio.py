from dataclasses import dataclass


@dataclass(frozen=True)
class Audio:
    """Audio and text"""
