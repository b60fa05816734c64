"""Two checks on recurrence features: does the radius matter, and does the order of the frames?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from voicedask.analyses.comparison.differences import paired_differences
from voicedask.analyses.permutation import varies
from voicedask.corpus.cohort import Cohort
from voicedask.evaluation.protocol import study_splits
from voicedask.evaluation.result import Result
from voicedask.evaluation.validation import Validation, cross_validate
from voicedask.features.channel import Channel
from voicedask.features.extraction import FeatureTable, family_names, feature_table
from voicedask.features.families import FAMILIES, ORDER_FREE, family
from voicedask.features.family import Family, Measures
from voicedask.features.outside import compared_families
from voicedask.features.recurrence import rate
from voicedask.models.choice import study_model
from voicedask.settings.features import Features
from voicedask.settings.study import Study

RADII = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def radius_curve(table: FeatureTable, cohort: Cohort, study: Study) -> Result:
    """Return `tables["radius"]`: the recurrence family's score at other radii. Empty where `table` lacks that family.

    It shows whether a result hangs on the choice of radius. It is no search: nothing in it is tested.
    """
    if "recurrence" not in table.families:
        return Result()
    rates = feature_table(cohort, study, {"radius curve": Family(1, ("radius",), per_channel=_rates)}).values
    rows = []
    for radius in _radii(study.features):
        values = rates.loc[:, rates.columns.str.startswith(f"{radius}:")]
        scored = _score(values, cohort, study)
        rows.append((radius, scored.mean, scored.pooled, values.mean().mean()))
    return Result(tables={"radius": pd.DataFrame(rows, columns=["radius", "score", "pooled", "mean_rate"])})


def _radii(settings: Features) -> list[float]:
    return sorted({*RADII, settings.radius})


def _rates(channel: Channel, settings: Features) -> Measures:
    return {str(radius): rate(channel, radius) for radius in _radii(settings)}


def time_order_control(table: FeatureTable, cohort: Cohort, study: Study) -> Result:
    """Return `tables["time_order"]`: each family's score as recorded, and with each channel's valid values shuffled.

    Only families that are measured channel by channel take part. Those that ignore order are not measured again.
    """
    by_channel = {name for name in table.families if name in FAMILIES and family(name).per_channel}
    entries = [name for name in compared_families(cohort, study) if by_channel.issuperset(family_names([name]))]
    entries = [name for name in entries if varies(table.of(name))]
    if not entries:
        return Result()
    shuffled = replace(table, values=table.values.copy())
    if ordered := [name for name in family_names(entries) if name not in ORDER_FREE]:
        again = feature_table(cohort, study, ordered, shuffled=True)
        for name in ordered:
            shuffled.values[table.families[name]] = again.of(name).to_numpy()

    pairs = [(_score(shuffled.of(name), cohort, study), _score(table.of(name), cohort, study)) for name in entries]
    scores = {
        "family": entries,
        "ignores_order": [set(family_names([name])) <= set(ORDER_FREE) for name in entries],
        "recorded": [recorded.mean for _, recorded in pairs],
        "shuffled": [mixed.mean for mixed, _ in pairs],
    }
    changes = paired_differences(pairs, np.asarray(cohort.y, np.float64), study_splits(cohort, study), study.evaluation)
    return Result(tables={"time_order": pd.DataFrame(scores).join(changes)})


def _score(values: pd.DataFrame, cohort: Cohort, study: Study) -> Validation:
    return cross_validate(study_model(study), values, cohort.y, study_splits(cohort, study))
