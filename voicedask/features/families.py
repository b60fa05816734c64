"""The table of feature families. A new family is one module and one line here."""

from importlib import import_module

from voicedask.errors import InputError
from voicedask.features.family import Family

# Named rather than imported, so that a run loads only the libraries that its own families need.
FAMILIES = {
    "recurrence": "recurrence:RECURRENCE",
    "instability": "dynamics:INSTABILITY",
    "entropy": "entropy:ENTROPY",
    "static": "static:STATIC",
    "forecastability": "dynamics:FORECASTABILITY",
    "hurst": "hurst:HURST",
    "determinism": "determinism:DETERMINISM",
    "rqa": "rqa:RQA",
    "acoustic": "acoustic:ACOUSTIC",
    "linguistic": "linguistic:LINGUISTIC",
    "egemaps": "egemaps:EGEMAPS",
    "embedding": "embedding:EMBEDDING",
}

ORDER_FREE = ("recurrence", "static")  # shuffling a channel's values leaves these unchanged


def family(name: str) -> Family:
    """Return the family called `name`."""
    if name not in FAMILIES:
        raise InputError(f"There is no feature family {name!r}. Give --families some of: {', '.join(FAMILIES)}.")
    module, attribute = FAMILIES[name].split(":")
    return getattr(import_module(f"voicedask.features.{module}"), attribute)
