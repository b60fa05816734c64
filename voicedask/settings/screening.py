from dataclasses import dataclass


@dataclass(frozen=True)
class Screening:
    """Screening and saved models"""
