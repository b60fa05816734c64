from dataclasses import dataclass


@dataclass(frozen=True)
class Network:
    """The graph network"""
