"""`--table` beside `--visit`, `--where` and `--ignore`."""

import pandas as pd
import pytest

import voicedask as vd
from voicedask.errors import InputError

ROWS = pd.DataFrame(
    [
        ("a", "2024-01-01", "read", 3, 0.5),
        ("a", "2024-03-01", "talk", 15, 1.5),
        ("b", "2024-01-02", "read", 12, 2.5),
        ("b", "2024-03-02", "talk", None, 3.5),
    ],
    columns=["id", "seen", "task", "phq8", "tone"],
)


@pytest.fixture
def joined(tmp_path):
    """Return each case's features from `outside`, joined to a study of ROWS."""

    def joined(outside, **options):
        ROWS.to_csv(tmp_path / "source.csv", index=False)
        outside.to_csv(tmp_path / "words.csv", index=False)
        table = f"words={tmp_path / 'words.csv'}"
        study = vd.configure("compare", tmp_path / "source.csv", out=tmp_path, table=table, **options)
        return vd.comparison_table(vd.read_cohort(study), study).of("words").to_dict("list")

    return joined


def test_rows_join_by_person_and_visit_however_the_date_is_written(joined):
    outside = ROWS.assign(seen=["1 Jan 2024", "1 Mar 2024", "2 Jan 2024", "2 Mar 2024"])[::-1]
    assert joined(outside, visit="seen") == {"words.tone": [0.5, 1.5, 2.5]}


def test_where_selects_its_rows(joined):
    assert joined(ROWS, where="task=read") == {"words.tone": [0.5, 2.5]}
    assert joined(ROWS[["id", "tone"]][::2], where="task=read") == {"words.tone": [0.5, 2.5]}


@pytest.mark.parametrize(("options", "column"), [({"where": "task=read"}, "task"), ({"visit": "seen"}, "seen")])
def test_rows_of_other_visits_or_tasks_are_never_blended_in(joined, options, column):
    with pytest.raises(InputError, match=f"words.csv has more rows for .*b.* no column '{column}'"):
        joined(ROWS[["id", "tone"]], **options)


def test_one_row_does_not_stand_for_several_visits(joined):
    with pytest.raises(InputError, match="no row for a;"):
        joined(ROWS[["id", "tone"]][::2], visit="seen")


def test_rows_may_name_recordings(joined):
    outside = pd.DataFrame({"id": ["b/2", "b/1", "a/2", "a/1"], "tone": [3.5, 2.5, 1.5, 0.5]})
    assert joined(outside, visit="seen") == {"words.tone": [0.5, 1.5, 2.5]}


def test_file_names_serve_as_ids(joined):
    outside = pd.DataFrame({"Filename": ["b.txt", "a.txt"], "tone": [2.5, 0.5]})
    assert joined(outside, where="task=read") == {"words.tone": [0.5, 2.5]}


def test_one_of_its_columns_can_be_ignored(joined):
    assert list(joined(ROWS.assign(rating=0.5), visit="seen", ignore="rating")) == ["words.tone"]
    with pytest.raises(InputError, match="no column 'ratin'"):
        joined(ROWS.assign(rating=0.5), visit="seen", ignore="ratin")
