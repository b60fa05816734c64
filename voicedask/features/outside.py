"""Features that another tool extracted (--table), joined to a cohort as further families."""

from dataclasses import replace

import pandas as pd

from voicedask.corpus.cohort import Cohort
from voicedask.errors import InputError, listing
from voicedask.features.extraction import TABLE, FeatureTable, family_names, feature_table
from voicedask.features.families import FAMILIES
from voicedask.readers.ready_features import read_ready_features
from voicedask.readers.selection import conditions, select_rows
from voicedask.readers.tables import find_column
from voicedask.settings.study import Study


def compared_families(cohort: Cohort, study: Study) -> list[str]:
    """Return the families and unions that `compare` sets side by side, each once."""
    unions = study.features.families if cohort.ready is None or "families" in study.given else (TABLE,)
    entries: dict[frozenset[str], str] = {}
    for names in (family_names([union]) for union in (*unions, *study.comparison.files)):
        if "" in names:
            raise InputError(f"--families takes a family on each side of a +, not {'+'.join(names)!r}.")
        entries.setdefault(frozenset(names), "+".join(names))
    return list(entries.values())


def comparison_table(cohort: Cohort, study: Study) -> FeatureTable:
    """Return the features of --families and of every --table."""
    files = study.comparison.files
    for name in files.keys() & {*FAMILIES, TABLE}:
        raise InputError(f"--table {name}=...: {name} is the name of a built-in family. Choose another.")
    outside = {name: _read(file, cohort, study) for name, file in files.items()}  # first, since a fault shows at once
    own = [name for name in family_names(compared_families(cohort, study)) if name not in files]
    if own:
        table = feature_table(cohort, study.with_options(families=own))
    else:
        empty = pd.DataFrame(columns=["feature", "reason", "recordings"])
        table = FeatureTable(cohort.cases[[]], cohort.recordings[[]], {}, empty)
    notes = []
    for name, (values, remarks) in outside.items():
        values = values.add_prefix(f"{name}.")
        table = replace(table, values=table.values.join(values), families=table.families | {name: list(values)})
        notes += [f"Table {name}: {remark}" for remark in remarks]
    return replace(table, notes=(*table.notes, *notes))


def _read(file: str, cohort: Cohort, study: Study) -> tuple[pd.DataFrame, list[str]]:
    """Return a table's mean features per case, shape (case, feature). Its ids name recordings or people."""
    named = [*study.evaluation.confounds, *filter(None, [study.evaluation.leave_out])]
    rows, values, notes = read_ready_features(file, study.labels, named)
    applicable = [item for item in study.labels.where if find_column(rows, *conditions([item]))]
    [selected], _ = select_rows([rows], applicable)

    ids, people = rows["participant"][selected], cohort.cases["participant"]
    # A person with several scored visits is no one case, so their rows must name recordings.
    case_of = {person: case for case, person in people.drop_duplicates(keep=False).items()}
    case = ids.map(case_of | dict(zip(cohort.recordings["recording"], cohort.recordings["case"], strict=True))).dropna()
    if len(lacking := people[~people.index.isin(case)].unique()):
        which = "recordings, since people have several visits" if people.duplicated().any() else "people or recordings"
        raise InputError(
            f"{file} has no row for {listing(lacking)}; its ids are {listing(ids.unique(), 3)}. Families are compared "
            f"on the same people: add their rows, or remove them from the labels. The ids must name {which}."
        )
    if unused := len(rows) - len(case):
        notes.append(f"{unused:,} of its {len(rows):,} rows are of people or recordings outside this study.")
    return values.loc[case.index].groupby(case.astype(int)).mean(), notes
