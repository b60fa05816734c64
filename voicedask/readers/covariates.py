"""The label columns beside the target, with one value per case."""

from collections.abc import Collection, Sequence

import pandas as pd

from voicedask.readers.demographics import DEMOGRAPHICS, read_covariate
from voicedask.readers.tables import column_key, find_column, is_missing

SEVERAL = "several"  # the value of a text column that varies within a case
DURATION_NAMES = ("duration_s", "duration", "duration_sec", "duration_seconds", "recording_length", "length")
_NOT_COVARIATES = {"participant", "recording", "path", "text", "transcript", "split"}
_DAIC_GENDER = {"0": "female", "1": "male"}


def case_covariates(
    tables: Sequence[pd.DataFrame], rows: pd.DataFrame, cases: pd.DataFrame, without: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the covariates of `cases`, and notes on what was assumed.

    `rows` has one row for each row of `tables`, in order: its `participant`, its `case` (NaN if it has none) and its
    visit's `order`. A case takes the mean of its own rows, and otherwise the person's earliest value.
    """
    spellings: dict[str, str] = {}
    named = [_rename(table, without, spellings) for table in tables]
    cells = pd.concat(named, ignore_index=True)
    earliest = rows.sort_values("order", kind="stable")
    covariates, notes = {}, []
    for name in cells.columns:
        values = read_covariate(name, cells[name].astype(str))
        by_case = values.groupby(rows["case"])
        own = by_case.mean() if values.dtype == float else by_case.first().mask(by_case.nunique() > 1, SEVERAL)
        carried = values[earliest.index].groupby(earliest["participant"]).first()
        covariates[name] = own.reindex(cases.index).fillna(cases["participant"].map(carried)).astype(values.dtype)
        if name in DEMOGRAPHICS and (unread := (values.isna() & ~is_missing(cells[name].astype(str))).sum()):
            notes.append(
                f"{unread} of the values of {name} were withheld, impossible or unreadable, and count as missing."
            )
    if "sex" in covariates and (torn := covariates["sex"] == SEVERAL).any():
        covariates["sex"] = covariates["sex"].mask(torn)
        notes.append(f"Sex differs between the rows of {torn.sum()} people, and counts as missing for them.")
    if "sex" in covariates and any(_has_daic_gender(table) for table in tables):
        notes.append("DAIC-WOZ's Gender code was taken as 0 = female and 1 = male; sources disagree on it.")
    return pd.DataFrame(covariates, cases.index), notes


def _has_daic_gender(table: pd.DataFrame) -> bool:
    return table.attrs.get("daic", False) and "Gender" in table and table["Gender"].isin(_DAIC_GENDER).any()


def _rename(table: pd.DataFrame, without: Collection[str], spellings: dict[str, str]) -> pd.DataFrame:
    """Return a table's covariates under the names that all tables share."""
    if _has_daic_gender(table):
        table = table.assign(Gender=table["Gender"].replace(_DAIC_GENDER))
    table = table[[name for name in table if name not in without and column_key(name) not in _NOT_COVARIATES]]
    names = {column: spellings.setdefault(column_key(column), column) for column in table}
    names |= {column: name for name, usual in DEMOGRAPHICS.items() if (column := find_column(table, *usual))}
    table = table.rename(columns=names)
    table.attrs = {}
    return table.loc[:, ~table.columns.duplicated()]
