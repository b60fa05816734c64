import pytest

from voicedask.readers.files import File
from voicedask.readers.folders import folder_recordings


@pytest.mark.parametrize(
    ("pattern", "columns"),
    [
        (r"MV\d+", {}),
        (r"(?P<who>MV\d+)_(\d+)", {}),
        (r"(?P<visit>[a-z]+)_(MV\d+)_(?P<date>\d+)", {"visit": "baseline", "date": "20250313"}),
        (r"(?P<visit>[a-z]+)_(?P<id>MV\d+)", {"visit": "baseline"}),
    ],
)
def test_an_id_patterns_named_groups_become_columns(pattern, columns):
    [found] = folder_recordings([(File("/d/baseline_MV001_20250313.wav", 1, ""), "audio")], "audio", "/d", pattern)
    assert (found.participant, found.columns) == ("MV001", columns)
