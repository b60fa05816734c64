"""What an analysis returns, and its form on disk."""

import io
import json
import math
import platform
import zipfile
from dataclasses import dataclass, field
from importlib import metadata
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
from upath import UPath

from voicedask.errors import InputError
from voicedask.readers.files import names_in
from voicedask.runtime.cache import pack_arrays, publish, remove, unpack_arrays
from voicedask.settings.options import declaration
from voicedask.settings.study import OPTIONS, PLACEMENT, Study, as_plain_values

if TYPE_CHECKING:
    from voicedask.corpus.cohort import Cohort

FORMAT_VERSION = 1
FEWEST_SHOWN = 5  # people behind any name or figure that may be shared; fewer could be recognised
LIBRARIES = ("voicedask", "dask", "distributed", "numba", "numpy", "pandas", "scikit-learn", "scipy", "xarray", "zarr")


class Savable(Protocol):
    def save(self, folder: UPath) -> None: ...


@dataclass
class Result:
    """Figures, tables and sentences of one or more analyses. `a | b` joins two results."""

    summary: dict[str, Any] = field(default_factory=dict)  # becomes result.json
    tables: dict[str, pd.DataFrame] = field(
        default_factory=dict, repr=False
    )  # safe to share: no ids, no person's score
    private: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)  # with ids; never shown
    arrays: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # safe to share
    warnings: list[str] = field(default_factory=list)  # reasons to doubt the result
    notes: list[str] = field(default_factory=list)  # what was assumed or corrected
    model: Savable | None = field(default=None, repr=False)

    def __or__(self, other: "Result") -> "Result":
        return Result(
            self.summary | other.summary,
            self.tables | other.tables,
            self.private | other.private,
            self.arrays | other.arrays,
            list(dict.fromkeys(self.warnings + other.warnings)),
            list(dict.fromkeys(self.notes + other.notes)),
            other.model or self.model,
        )

    def save(self, folder: UPath | str) -> None:
        """Write the result to `folder`, in place of any earlier one. `result.json` goes last, and marks it whole."""
        folder = UPath(folder)
        clear_result(folder)
        for place, tables in ((folder / "tables", self.tables), (folder, self.private)):
            for name, table in tables.items():
                publish(place / f"{name}.csv", as_csv(table))
                text = {column: "string" for column in table.columns if table[column].dtype == object}
                publish(place / f"{name}.parquet", table.astype(text).rename(columns=str).to_parquet(index=False))
        if self.arrays:
            publish(folder / "arrays.npz", pack_arrays(self.arrays))
        if self.model:
            self.model.save(folder / "model")
        contents = {"tables": list(self.tables), "private": list(self.private), "arrays": list(self.arrays)}
        whole = self.summary | {"warnings": self.warnings, "notes": self.notes}
        whole["contents"] = contents | {"model": self.model is not None}
        encoded = json.dumps(strict_json({"format_version": FORMAT_VERSION} | whole), indent=2, allow_nan=False)
        publish(folder / "result.json", encoded.encode())

    @classmethod
    def load(cls, folder: UPath | str) -> "Result":
        """Read what `save` wrote, but for the model, which `load_model` reads."""
        folder = UPath(folder)

        def read(place: UPath, names: list[str]) -> dict[str, pd.DataFrame]:
            return {name: pd.read_parquet(io.BytesIO((place / f"{name}.parquet").read_bytes())) for name in names}

        try:
            summary = json.loads((folder / "result.json").read_bytes())
            if summary.pop("format_version") <= FORMAT_VERSION:
                contents, warnings, notes = summary.pop("contents"), summary.pop("warnings"), summary.pop("notes")
                arrays = unpack_arrays((folder / "arrays.npz").read_bytes()) if contents["arrays"] else {}
                tables, private = read(folder / "tables", contents["tables"]), read(folder, contents["private"])
                return cls(summary, tables, private, arrays, warnings, notes)
        except (OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile) as error:
            raise InputError(f"{folder} holds no whole result ({error}). Check the path, or run it again.") from error
        raise InputError(f"{folder} was written by a newer voicedask. Upgrade to read it.")

    def _repr_html_(self) -> str:
        from voicedask.report.page import notebook_html

        return notebook_html(self)


def clear_result(folder: UPath) -> None:
    """Remove the files of an earlier result, so that none passes for a later run's. The user's own files stay."""
    try:
        contents = json.loads((folder / "result.json").read_bytes())["contents"]
        tables = [f"tables/{UPath(name).name}" for name in contents["tables"]]
        tables += [UPath(name).name for name in contents["private"]]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return
    stale = [f"{name}.{suffix}" for name in tables for suffix in ("csv", "parquet")]
    stale += [f"figures/{name}" for name in names_in(folder / "figures") if name.endswith(".svg")]
    for name in ["result.json", "report.html", "arrays.npz", *stale, *["model"] * contents.get("model", False)]:
        remove(folder / name)


def as_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV in which no text starts a spreadsheet formula."""

    def inert(cell: Any) -> Any:
        if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
            return cell
        return cell if cell[1:].replace(".", "", 1).isdigit() and cell[0] == "-" else "'" + cell

    text = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{str(column): text[column].map(inert) for column in text.columns})
    return safe.rename(columns=inert).to_csv(index=False, lineterminator="\n").encode()


def strict_json(value: Any) -> Any:
    """Return `value` in Python's own types, with null for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def describe(cohort: "Cohort", study: Study) -> Result:
    """Return the part that every result starts from: who was studied, who was not, and with what."""
    left_out = cohort.left_out
    summary: dict[str, Any] = {
        "pipeline": study.pipeline,
        "simulated": cohort.simulated,
        "daic_woz": cohort.daic,
        "participants": cohort.cases["participant"].nunique(),
        "cases": len(cohort.cases),
        "recordings": len(cohort.recordings),
        "left_out": len(set(left_out["participant"]) - set(cohort.cases["participant"])),
        "feature_set": cohort.feature_set,
        "frame_rate": cohort.stored[0].layout.rate if cohort.stored else None,
        "whole_recordings": cohort.whole_recordings,
        "target": cohort.target and vars(cohort.target),
        "settings": shareable_settings(study),
        "provenance": {
            "versions": {"python": platform.python_version()} | {name: metadata.version(name) for name in LIBRARIES},
            "inputs": cohort.fingerprint,
        },
    }
    if cohort.target and cohort.target.classes:
        summary["class_counts"] = {name: (cohort.y == label).sum() for label, name in enumerate(cohort.target.classes)}
    reasons = left_out.groupby("reason")["participant"].nunique().rename("people").reset_index()
    return Result(
        strict_json(summary), {"left_out": reasons}, {"left_out": left_out}, {}, [*cohort.warnings], [*cohort.notes]
    )


def shareable_settings(study: Study) -> dict[str, Any]:
    """Return the options that bear on a result, with paths cut to their last part."""

    def shareable(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [shareable(name, item) for item in value]
        is_path = isinstance(value, str) and (value.startswith(("/", "~")) or "=/" in value or "://" in value)
        is_path |= name in OPTIONS and declaration(OPTIONS[name][1]).path
        return value.replace("\\", "/").rstrip("/").rpartition("/")[2] if is_path else value

    return {name: shareable(name, value) for name, value in as_plain_values(study).items() if name not in PLACEMENT}
