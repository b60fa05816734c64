"""The corpus as a lazy xarray Dataset."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from upath import UPath

from voicedask.arrays import BoolArray, FloatArray
from voicedask.corpus.index import open_index
from voicedask.corpus.selection import turn_mask
from voicedask.corpus.store import Stored, read_frames, read_turns_and_text
from voicedask.runtime.cache import digest
from voicedask.runtime.tasks import parcel
from voicedask.settings.options import absolute


def open_corpus(path: str | PathLike[str] | UPath, feature_set: str | None = None) -> xr.Dataset:
    """Open a corpus without reading any frame. Each recording is one Dask block.

    `frames(recording, frame, channel)` holds every frame as it was read, and NaN past `n_frames(recording)`.
    `participant_speaks(recording, frame)` marks the participant's turns. Each quality figure is a variable too.

    >>> corpus = open_corpus("results/corpus.zarr")  # doctest: +SKIP
    >>> corpus.frames.where(corpus.participant_speaks).mean("frame").compute()  # doctest: +SKIP
    """
    index = open_index(UPath(absolute(str(path))), feature_set)
    stored = [index.recordings[name] for name in sorted(index.recordings)]
    layout, longest = stored[0].layout, max(one.n_frames for one in stored)
    quality = pd.DataFrame([one.quality for one in stored])
    frames = _blocks(partial(_frames, longest), stored, (longest, len(layout.channels)), np.float32)
    return xr.Dataset(
        {
            "frames": (("recording", "frame", "channel"), frames),
            "participant_speaks": (("recording", "frame"), _blocks(partial(_turns, longest), stored, (longest,), bool)),
            "n_frames": ("recording", [one.n_frames for one in stored]),
            **{name: ("recording", quality[name].to_numpy()) for name in quality},
        },
        coords={
            "recording": [one.name for one in stored],
            "participant": ("recording", [one.participant for one in stored]),
            "channel": list(layout.channels),
            "time": ("frame", layout.offset + np.arange(longest) / layout.rate),
        },
        attrs={
            "feature_set": layout.feature_set,
            "frame_rate": layout.rate,
            "simulated": any(one.simulated for one in stored),
        },
    )


def _blocks(read: Callable[[Stored], Any], stored: list[Stored], shape: tuple[int, ...], dtype: type) -> da.Array:
    name = "corpus-" + digest(shape, stored[0].corpus, [(one.row, one.fingerprint) for one in stored])
    graph = {(name, i, *[0] * len(shape)): (read, parcel(one)) for i, one in enumerate(stored)}
    return da.Array(graph, name, ((1,) * len(stored), *((size,) for size in shape)), dtype)


def _frames(length: int, stored: Stored) -> FloatArray:
    return np.pad(read_frames(stored), ((0, length - stored.n_frames), (0, 0)), constant_values=np.nan)[None]


def _turns(length: int, stored: Stored) -> BoolArray:
    return turn_mask(read_turns_and_text(stored)[0], length)[None]
