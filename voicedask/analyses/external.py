"""External validation: a saved model's predictions against labels that it never saw."""

from dataclasses import replace

import numpy as np

from voicedask.analyses.audit.audit import audit
from voicedask.analyses.bootstrap import study_intervals
from voicedask.analyses.clinical.tables import clinical_tables
from voicedask.analyses.performance import by_permutation, error_summary, roc_table, score_summary
from voicedask.analyses.screening.operating_point import operating_points
from voicedask.arrays import BoolArray, FloatArray
from voicedask.corpus.cohort import Cohort
from voicedask.evaluation.replicates import permutation_null
from voicedask.evaluation.result import FEWEST_SHOWN, Result
from voicedask.evaluation.splits import Splits, person_codes, person_strata
from voicedask.evaluation.validation import FixedPredictions, cross_validate, headline_metric
from voicedask.features.extraction import FeatureTable
from voicedask.models.saved import SavedModel
from voicedask.settings.study import Study

FEWEST_AUDITED = 10  # people of each class


def validate_externally(
    result: Result, model: SavedModel, table: FeatureTable | None, cohort: Cohort, study: Study
) -> Result:
    """Return `result`, which holds the predictions, with their scores among the cases that have a label."""
    rows, regression = result.private["predictions"], model.threshold is None
    predicted = rows["prediction" if regression else "probability"].to_numpy(np.float64)
    labelled = cohort.cases["label"].notna().to_numpy() & ~np.isnan(predicted)
    people, y = cohort.cases["participant"][labelled], cohort.y[labelled].astype(np.float64)
    if people.nunique() < FEWEST_SHOWN or np.ptp(y) == 0:
        return result | Result(notes=[f"No validation: it needs {FEWEST_SHOWN} people whose labels are not all equal."])

    recordings = labelled[cohort.recordings["case"]]
    scored = cohort.without(~recordings, "no label or no prediction")
    result |= _scores(model, scored, predicted[labelled], rows["in_training"].to_numpy()[labelled], study)
    smallest = people.nunique() // 2 if regression else people.groupby(y).nunique().min()
    if smallest < max(FEWEST_AUDITED, study.evaluation.folds):
        return result | Result(notes=[f"No audit or calibration: they need {FEWEST_AUDITED} people in each class."])
    if table is not None:
        values, per_recording = table.values[labelled], table.per_recording[recordings]
        table = replace(
            table,
            values=values[model.features].reset_index(drop=True),
            per_recording=per_recording.reset_index(drop=True),
        )
        result = clinical_tables(result, table, scored, study)
    return audit(result, table, scored, study)


def _scores(model: SavedModel, cohort: Cohort, predicted: FloatArray, seen: BoolArray, study: Study) -> Result:
    options, y, regression = study.evaluation, cohort.y.astype(np.float64), model.threshold is None
    person = person_codes(cohort.cases["participant"].to_numpy(str), len(y))
    splits = Splits(np.zeros((1, len(y)), np.int64), person, person_strata(y, person, 1, regression), ("new",))
    fixed, X = FixedPredictions(predicted, regression), predicted[:, None]
    validation = cross_validate(fixed, X, y, splits)
    external = {"participants": len(splits.strata)}
    found = Result(score_summary(validation, regression) | {"external": external})
    if options.permutations:
        null = permutation_null(fixed, [X], y, splits, options.permutations, options.seed)
        found |= by_permutation(validation, null[:, 0])
    if options.resamples:
        found.summary |= study_intervals(fixed, X, y, splits, predicted, replace(options, interval="fixed"))
    if seen.any() and len(np.unique(person[~seen])) >= FEWEST_SHOWN:
        found.summary["external"]["without_training"] = headline_metric(fixed)(y[~seen], predicted[~seen])
    if model.threshold is None:
        return found | Result(error_summary(y, predicted, np.full(len(y), model.training.mean_label)))
    called = (predicted >= model.threshold)[None].astype(np.float64)
    in_use = operating_points(y, called, model.threshold, person, cohort.covariates, study.screening.prevalence)
    return found | in_use | Result(tables={"roc": roc_table(y, predicted)})
