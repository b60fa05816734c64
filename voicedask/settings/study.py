"""A study: one pipeline and the value of every option."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from voicedask.errors import InputError
from voicedask.settings.audio import Audio
from voicedask.settings.comparison import Comparison
from voicedask.settings.data import Data
from voicedask.settings.evaluation import Evaluation
from voicedask.settings.features import Features
from voicedask.settings.labels import Labels
from voicedask.settings.network import Network
from voicedask.settings.options import convert, declaration
from voicedask.settings.runtime import Runtime
from voicedask.settings.screening import Screening
from voicedask.settings.simulation import Simulation

if TYPE_CHECKING:
    from upath import UPath

GROUPS: dict[str, type] = {
    "data": Data,
    "labels": Labels,
    "features": Features,
    "audio": Audio,
    "evaluation": Evaluation,
    "comparison": Comparison,
    "screening": Screening,
    "network": Network,
    "simulation": Simulation,
    "runtime": Runtime,
}
OPTIONS: dict[str, tuple[str, Field[Any]]] = {
    setting.name: (group, setting) for group, kind in GROUPS.items() for setting in fields(kind)
}
# These say where a run works and writes, and have no bearing on what it finds.
PLACEMENT = {"out", *(setting.name for setting in fields(Runtime))}

_READING = ("data", "labels", "audio", "runtime")
_EVALUATING = (*_READING, "features", "evaluation")
# Each pipeline's job, and the groups and single options that it reads.
PIPELINES: dict[str, tuple[str, tuple[str, ...]]] = {
    "permutation": ("Features, cross-validated AUC, permutation p-value, bootstrap interval and report", _EVALUATING),
    "bootstrap": ("The same without the permutations", _EVALUATING),
    "ingest": ("Files to OUT/corpus.zarr, with a quality summary", _READING),
    "features": ("One row of features per participant, as CSV and Parquet", (*_READING, "features")),
    "compare": ("Feature families side by side, corrected for trying several", (*_EVALUATING, "comparison")),
    "correlations": ("Channel correlations and similarity graphs", (*_READING, "frames", "network")),
    "gcnn": ("Train and evaluate the graph network", (*_READING, "frames", "evaluation", "network")),
    "screening": ("The anxiety screener's nested protocol", (*_EVALUATING, "screening")),
    "predict": ("Apply a saved model to new people", (*_READING, "model", "prevalence", "resamples", "seed")),
    "study": (
        "Every analysis that the data allows, in one report",
        (*_EVALUATING, "comparison", "screening", "network"),
    ),
    "withdraw": ("Remove people who withdrew consent from a corpus and its cache", ("source", "out", "participant")),
    "simulate": ("Write a simulated cohort in the real input formats", ("simulation", "out", "seed", "runtime")),
}


@dataclass(frozen=True, repr=False)
class Study:
    """The settings of one run, by group. Make one with `configure`."""

    pipeline: str
    preset: str | None
    given: Mapping[str, Any] = field(compare=False)  # the options that the user set
    data: Data
    labels: Labels
    features: Features
    audio: Audio
    evaluation: Evaluation
    comparison: Comparison
    screening: Screening
    network: Network
    simulation: Simulation
    runtime: Runtime

    def __repr__(self) -> str:
        return f"Study({self.pipeline!r}, preset={self.preset!r}, given={dict(self.given)})"

    @property
    def out(self) -> "UPath":
        from upath import UPath

        return UPath(self.data.out)

    @property
    def folder(self) -> "UPath":
        """Where this pipeline's result goes."""
        return self.out / self.pipeline

    @property
    def cache(self) -> "UPath":
        return self.out / "cache"

    def value(self, name: str) -> Any:
        """Return an option by its name, in whichever group it is."""
        return getattr(getattr(self, OPTIONS[name][0]), name)

    def with_options(self, pipeline: str | None = None, **options: Any) -> "Study":
        """Return this study with more options set, or with another pipeline's defaults under the user's options."""
        return configure(pipeline or self.pipeline, **{"preset": self.preset, **self.given, **options})


def configure(
    pipeline: str = "permutation", source: Any = None, *, preset: str | None = None, config: Any = None, **options: Any
) -> Study:
    """Return the settings of a run. `options` are named like the flags, and beat the TOML file `config` and the preset.

    >>> configure("permutation", "DAIC-WOZ", preset="paper", seed=7).evaluation.repeats
    1
    """
    if config is not None:
        given = {"source": source, "preset": preset, **options}
        return configure(pipeline, **_read_config(config) | {name: v for name, v in given.items() if v is not None})
    if pipeline not in PIPELINES:
        raise InputError(f"There is no pipeline {pipeline!r}. Choose one of {', '.join(PIPELINES)}.")
    if preset not in (None, "paper"):
        raise InputError(f"--preset takes paper, not {preset!r}.")
    for name in options.keys() - OPTIONS.keys():
        close = difflib.get_close_matches(name, OPTIONS, n=1)
        raise InputError(f"There is no option {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    options["source"] = source
    given = {name: convert(OPTIONS[name][1], value) for name, value in options.items() if value is not None}
    values: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
    for name, (group, setting) in OPTIONS.items():
        value = given.get(name, default_of(setting, pipeline, preset))
        values[group][name] = convert(setting, value) if value and declaration(setting).path else value
    if values["evaluation"]["classifier"] != "logistic":  # its own default beats the pipeline's
        values["evaluation"]["repeats"] = given.get("repeats")
    return Study(pipeline, preset, given, **{group: kind(**values[group]) for group, kind in GROUPS.items()})


def _read_config(path: Any) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            keys = tomllib.loads(file.read())
        options = {key.lower().replace("-", "_"): value for key, value in keys.items()}
        configure("permutation", config=None, **options)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use the settings in {path}: {error}") from error
    return options


def default_of(setting: Field[Any], pipeline: str, preset: str | None = None) -> Any:
    declared = declaration(setting)
    usual = declared.defaults.get(pipeline, setting.default)
    return declared.paper.get(pipeline, declared.paper.get("*", usual)) if preset else usual


def options_of(pipeline: str) -> list[str]:
    """Return the names of the options that `pipeline` reads."""
    reads = PIPELINES[pipeline][1]
    return [name for name, (group, _) in OPTIONS.items() if name in reads or (group in reads and name != "participant")]


def as_plain_values(study: Study) -> dict[str, Any]:
    """Return the options that repeat `study`, as TOML or JSON can hold them."""
    # A study's analyses each have their own defaults, which writing out one set would override.
    names = list(study.given) if study.pipeline == "study" else options_of(study.pipeline)
    if study.data.source is None:  # then these say which simulated cohort it was
        names += [name for name in study.given if OPTIONS[name][0] == "simulation"]
    values = {"preset": study.preset} | {name: study.value(name) for name in names}
    return {name: _plain(value) for name, value in values.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, bool | int | float) else str(value)
