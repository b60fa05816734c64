"""The one Dask wrapper of all feature families: from a cohort to its table of features."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from voicedask.arrays import generator
from voicedask.corpus.cohort import Cohort, require_frames
from voicedask.corpus.selection import Speech, read_speech
from voicedask.corpus.store import Stored
from voicedask.errors import InputError, listing
from voicedask.features.families import family
from voicedask.features.family import Family, Measures, Undefined
from voicedask.runtime.cache import digest, keep, lookup, recording_cache
from voicedask.runtime.cluster import gpu_workers
from voicedask.runtime.tasks import map_items
from voicedask.settings.study import OPTIONS, Study, default_of

TABLE = "table"  # the one family of a table of ready features

Arrays = dict[str, np.ndarray]  # names, values, and for each undefined value its position and reason


@dataclass(frozen=True, repr=False)
class FeatureTable:
    values: pd.DataFrame  # (case, feature): the unweighted mean over a case's recordings
    per_recording: pd.DataFrame  # (recording, feature)
    families: dict[str, list[str]]  # each family's columns
    undefined: pd.DataFrame  # feature, reason, and in how many recordings
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"FeatureTable(cases={len(self.values)}, features={self.values.shape[1]}, families={list(self.families)})"
        )

    def of(self, families: str) -> pd.DataFrame:
        """Return the values of a family, or of a union such as "recurrence+instability"."""
        return self.values[[column for name in family_names([families]) for column in self.families[name]]]


def family_names(unions: Iterable[str]) -> list[str]:
    """Return each family that the items of --families name, once."""
    return list(dict.fromkeys(name.strip().lower() for union in unions for name in union.split("+")))


def feature_table(
    cohort: Cohort,
    study: Study,
    families: Sequence[str] | Mapping[str, Family] | None = None,
    shuffled: bool = False,
) -> FeatureTable:
    """Return the features of every recording and case: the study's families, or a table's own columns.

    Columns are named `measure:channel`, or `measure`. `shuffled` puts each channel's valid values in random order
    first, with the gaps in place.
    """
    if cohort.ready is not None:
        usual = default_of(OPTIONS["families"][1], study.pipeline)  # which settings.toml spells out
        if families is not None or study.features.families not in (usual, (TABLE,)):
            require_frames(cohort, "--families")
        return _table(cohort, {TABLE: cohort.ready}, [])
    if not isinstance(families, Mapping):
        families = {name: family(name) for name in family_names(families or study.features.families)}
    if not families:
        raise InputError("--families names no family.")
    order = ("shuffled", study.evaluation.seed) if shuffled else None
    keys = {name: _key(name, one, study, order) for name, one in families.items()}

    # The whole table is kept too, so that a rerun reads one file and starts no worker.
    folder, everyone = study.cache / "cohort", digest([stored.fingerprint for stored in cohort.stored])
    found = {name: lookup(folder, f"{key}-{everyone}") for name, key in keys.items()}
    missing = {name: one for name, one in families.items() if found[name] is None}
    for on_gpu in (False, True):
        if due := {name: one for name, one in missing.items() if one.needs_gpu == on_gpu}:
            measured = _measure_cohort(cohort.stored, due, keys, study, shuffled, on_gpu)
            found |= {name: keep(folder, f"{keys[name]}-{everyone}", _stack(measured[name])) for name in due}

    frames, undefined = {}, []
    for name, arrays in found.items():
        assert arrays is not None
        frames[name] = pd.DataFrame(arrays["values"], columns=arrays["names"].tolist())
        undefined.append(pd.DataFrame({"feature": arrays["names"][arrays["undefined"]], "reason": arrays["reasons"]}))
    return _table(cohort, frames, undefined)


def _key(name: str, family: Family, study: Study, order: object) -> str:
    settings = [study.value(option) for option in ("frames", *family.depends_on)]
    return digest(name, family.version, settings, family.identify and family.identify(study), order)


def _table(cohort: Cohort, frames: Mapping[str, pd.DataFrame], undefined: list[pd.DataFrame]) -> FeatureTable:
    columns: dict[str, list[str]] = {}
    for name, frame in frames.items():
        taken = {column for earlier in columns.values() for column in earlier}
        columns[name] = [f"{name}.{column}" if column in taken else column for column in frame.columns]
    names = [column for own in columns.values() for column in own]
    per_recording = pd.DataFrame(np.hstack([frame.to_numpy(float) for frame in frames.values()]), columns=names)
    values = per_recording.groupby(cohort.recordings["case"].to_numpy()).mean().reset_index(drop=True)
    reasons = pd.concat(undefined) if undefined else pd.DataFrame(columns=["feature", "reason"])
    counted = reasons.groupby(["feature", "reason"], sort=False).size().rename("recordings").reset_index()
    return FeatureTable(values, per_recording, columns, counted)


def _measure_cohort(
    stored: list[Stored], families: dict[str, Family], keys: dict[str, str], study: Study, shuffled: bool, on_gpu: bool
) -> dict[str, list[Arrays]]:
    for one in families.values():
        if one.prepare:
            one.prepare(study, stored)
    seconds = [_seconds(families.values(), one) for one in stored]
    job = partial(_measure_or_look_up, families, keys, study, shuffled)
    label = f"Measuring {listing(families, 1)}{', shuffled' * shuffled}"
    measured = map_items(job, stored, seconds, label, on_gpu and bool(gpu_workers()))
    return {name: [one[name] for one in measured] for name in families}


def _seconds(families: Iterable[Family], stored: Stored) -> float:
    hours = stored.n_frames / stored.layout.rate / 3600
    wordless = stored.layout.feature_set == "audio" and not stored.has_text
    return sum(one.seconds(hours, wordless) for one in families)


def _measure_or_look_up(
    families: dict[str, Family], keys: dict[str, str], study: Study, shuffled: bool, stored: Stored
) -> dict[str, Arrays]:
    folder = recording_cache(study.cache, stored.fingerprint)
    found = {name: arrays for name in families if (arrays := lookup(folder, keys[name]))}
    if due := {name: one for name, one in families.items() if name not in found}:
        measured = measure(read_speech(stored, study.features.frames), due, study, shuffled)
        found |= {name: keep(folder, keys[name], _as_arrays(measures)) for name, measures in measured.items()}
    return found


def measure(
    speech: Speech, families: Mapping[str, Family], study: Study, shuffled: bool = False
) -> dict[str, Measures]:
    """Return each family's measures of one recording."""
    from voicedask.features.channel import Channel  # loads numba, which a table of features does not need

    measured = {name: one.per_recording(speech, study) if one.per_recording else {} for name, one in families.items()}
    per_channel = {name: one.per_channel for name, one in families.items() if one.per_channel}
    stream = f"time order {zlib.crc32(speech.recording.name.encode())}"
    # Channel by channel, so that families share its sort and pair counts while memory holds only one channel's.
    for position, label in enumerate(speech.channels if per_channel else ()):
        x = speech.values[:, position]
        if shuffled:
            x, valid = x.copy(), np.isfinite(x)
            x[valid] = generator(study.evaluation.seed, stream, position).permutation(x[valid])
        channel = Channel(x)
        for name, compute in per_channel.items():
            measured[name] |= {f"{key}:{label}": value for key, value in compute(channel, study.features).items()}
    return measured


def _as_arrays(measures: Measures) -> Arrays:
    values = np.array([np.nan if isinstance(value, Undefined) else value for value in measures.values()], float)
    undefined = np.flatnonzero(~np.isfinite(values))
    values[undefined] = np.nan
    listed = list(measures.values())
    reasons = [getattr(listed[position], "reason", "not a finite number") for position in undefined]
    names = np.array(list(measures), str)
    return {"names": names, "values": values, "undefined": undefined, "reasons": np.array(reasons, str)}


def _stack(recordings: list[Arrays]) -> Arrays:
    """Join recordings' measures into (recording, feature). A family gives the same names for every recording."""
    names = recordings[0]["names"]
    if any(not np.array_equal(one["names"], names) for one in recordings):
        raise ValueError(f"A family gave different measures for different recordings, starting with {names[:1]}.")
    joined = {key: np.concatenate([one[key] for one in recordings]) for key in ("undefined", "reasons")}
    return {"names": names, "values": np.stack([one["values"] for one in recordings]), **joined}
