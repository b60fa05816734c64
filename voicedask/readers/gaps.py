"""The pattern of a recording's gaps, which moves time-order measures whatever the voice is like."""

import numpy as np

from voicedask.arrays import BoolArray


def gap_summary(selected: BoolArray, voiced: BoolArray, rate: float) -> dict[str, float]:
    """Return the mean lengths, in seconds, of the participant's turns, voiced runs, and pauses within turns.

    `selected` and `voiced` are (frame,): the participant's frames, and the voiced ones. A length is NaN without runs.
    """
    masks = {"turn_s": selected, "run_s": selected & voiced, "pause_s": selected & ~voiced}
    lengths = {}
    for name, mask in masks.items():
        runs = np.count_nonzero(np.diff(mask.astype(np.int8), prepend=0) == 1)
        lengths[name] = np.count_nonzero(mask) / runs / rate if runs else np.nan
    return lengths
