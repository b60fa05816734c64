"""Every analysis that the data allows, each kept in a folder of its own and reused while nothing has changed."""

import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from pathlib import Path

from upath import UPath

import voicedask
from voicedask.corpus.cohort import Cohort, read_cohort
from voicedask.errors import InputError, RunError, how_to_install
from voicedask.evaluation.replicates import sharing_replicates
from voicedask.evaluation.result import Result, clear_result, describe
from voicedask.features.extraction import family_names
from voicedask.features.families import family
from voicedask.readers.files import files_at
from voicedask.runtime.cache import digest
from voicedask.runtime.tasks import say
from voicedask.settings.study import PLACEMENT, Study, options_of

Recipe = Callable[..., Result]

MAIN = "permutation"
ANALYSES = (MAIN, "compare", "screening", "correlations", "gcnn")
HEADLINE = (
    *("auc_folds", "auc_mean", "auc_pooled", "auc_interval", "ccc", "mae", "rmse"),
    *("p_value", "p_value_matched", "explained_by", "scored_participants"),
)


@dataclass
class StudyResult(Result):
    """A study's headline figures, which are its main analysis's, and each analysis's whole result in `parts`."""

    parts: dict[str, Result] = field(default_factory=dict)


@sharing_replicates()  # compare repeats the main analysis's permutations and resamples for one of its families
def run_study(study: Study, recipes: Mapping[str, Recipe] | None = None) -> StudyResult:
    """Run each pipeline that the data allows, with its own defaults, into `study.folder / name`.

    `summary["skipped"]` and `summary["failed"]` give the reason, by name, for each analysis that has no part.
    `recipes` replaces the pipelines' own `run`, by name. One that takes a `cohort` is given it.
    """
    # The recipes stand above this package, so they are looked up only now.
    recipes = recipes or {name: import_module(f"pipelines.{name}").run for name in ANALYSES}
    cohorts: dict[object, Cohort] = {}
    cohort = _cohort(study.with_options(MAIN), cohorts)
    parts, skipped, errors = {}, {}, {}
    for name, step in _steps(study, recipes).items():
        folder = study.folder / name
        try:
            if reason := _obstacle(step, cohort):
                skipped[name] = reason
            else:
                parts[name] = _run_or_reuse(recipes[step.pipeline], step, _cohort(step, cohorts), folder)
        except Exception as error:  # one analysis must not cost the others' results
            errors[name] = error
            say(f"{name} failed: {_reason(error) if _is_expected(error) else traceback.format_exc()}")
        if name not in parts:  # an earlier run's, which would pass for this one's
            clear_result(folder)
    if errors and not parts:
        raise next(iter(errors.values()))

    main = parts.get(MAIN, Result())
    overview = describe(cohort, study) | Result(
        {key: main.summary[key] for key in HEADLINE if key in main.summary}
        | {"analyses": list(parts), "skipped": skipped, "failed": {name: _reason(e) for name, e in errors.items()}},
        private={name: table for name, table in main.private.items() if name == "predictions"},
        warnings=[warning for part in parts.values() for warning in part.warnings],
        notes=[note for part in parts.values() for note in part.notes],
    )
    return StudyResult(**vars(overview), parts=parts)


def _steps(study: Study, pipelines: Iterable[str]) -> dict[str, Study]:
    steps = {name: study.with_options(name) for name in pipelines}
    if "gcnn" in steps and study.preset and "setting" not in study.given:  # its paper reports both settings
        steps["gcnn_setting_1"] = study.with_options("gcnn", setting=1, repeats=1)
    return steps


def _cohort(step: Study, known: dict[object, Cohort]) -> Cohort:
    """Return an analysis's cohort, read once for all those whose defaults choose the same people and labels."""
    labelled = step.pipeline != "correlations"
    key = labelled, step.data, step.labels, step.features.frames == "all"
    if key not in known:
        known[key] = read_cohort(step, labelled)
    return known[key]


def _obstacle(step: Study, cohort: Cohort) -> str | None:
    """Return why the data or the options rule this analysis out, if they do."""
    if step.pipeline == "compare" and cohort.ready is not None and not step.comparison.files:
        return "A table of ready features is one family. Add another with --table."
    if step.pipeline in ("correlations", "gcnn") and cohort.ready is not None:
        return "It needs frames or recordings, and the source is a table of ready features."
    if step.pipeline == "gcnn" and step.network.setting == 1 and (step.evaluation.holdout or step.evaluation.leave_out):
        return "Setting 1 splits frames, so it cannot hold people out."
    if step.pipeline in ("screening", "gcnn") and step.evaluation.regression:
        return "It predicts a class, and the task is regression."
    if step.pipeline == "gcnn" and not find_spec("torch"):
        return f"It needs PyTorch. {how_to_install('gcnn')}"
    return None


def _key(step: Study, cohort: Cohort) -> str:
    """Hash all that an analysis's result depends on: the code, the data and its options, but not where it runs."""
    names = [name for name in options_of(step.pipeline) if name not in PLACEMENT]
    tables = step.comparison.files if "table" in names else {}
    asked = family_names(step.features.families) if "families" in names and cohort.ready is None else []
    used = [name for name in asked if name not in tables]
    return digest(
        _code(),
        describe(cohort, step).summary,
        cohort.left_out.to_numpy(),
        [stored.fingerprint for stored in cohort.stored],  # which follow a transcript's words too
        [step.value(name) for name in names],
        [one.identify(step) for one in map(family, used) if one.identify],
        files_at([UPath(file) for file in tables.values()]),
    )


@cache
def _code() -> str:
    """Hash the package's source, so that no result outlives an upgrade or an edit."""
    return digest([path.read_bytes() for path in sorted(Path(voicedask.__file__).parent.rglob("*.py"))])


def _run_or_reuse(recipe: Recipe, step: Study, cohort: Cohort, folder: UPath) -> Result:
    key = _key(step, cohort)
    with suppress(OSError, ValueError, KeyError):  # no earlier result, or a damaged one
        earlier = Result.load(folder)
        if earlier.summary["provenance"]["analysis"] == key:
            say(f"{folder.name}: nothing has changed, so its result is reused.")
            return earlier
    say(f"{folder.name}: running.")
    result = recipe(step, cohort=cohort) if "cohort" in signature(recipe).parameters else recipe(step)
    result.summary["provenance"]["analysis"] = key
    result.save(folder)
    return Result.load(folder)  # as a rerun will see it


def _is_expected(error: Exception) -> bool:
    return isinstance(error, InputError | RunError | OSError | MemoryError)


def _reason(error: Exception) -> str:
    return str(error) if _is_expected(error) and str(error) else repr(error)
