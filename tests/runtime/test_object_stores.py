"""What differs on an object store, on fsspec's file system in memory. tests/services has a real one."""

import errno
import uuid

import pytest
from upath import UPath

from voicedask.errors import InputError
from voicedask.runtime.cache import publish, remove
from voicedask.runtime.lock import exclusive


@pytest.fixture
def bucket():
    return UPath(f"memory://{uuid.uuid4().hex}")


@pytest.mark.parametrize("target", ["run[1]", "run[1]/kept"])
def test_a_name_is_never_a_pattern(bucket, target):
    for folder in ("run1", "run[1]", "run[1]-old"):
        publish(bucket / folder / "kept", b".")
    remove(bucket / target)
    remove(bucket / "absent")
    assert bucket.fs.find(bucket.path) == [f"{bucket.path}/run1/kept", f"{bucket.path}/run[1]-old/kept"]


@pytest.mark.parametrize(("rival", "raised"), [(True, InputError), (False, OSError)])
def test_losing_the_race_for_a_lock_is_a_refusal_however_the_server_words_it(bucket, monkeypatch, rival, raised):
    def refuse(path, *_, **__):
        if rival:
            write(path, b"rival")
        raise OSError(errno.EINVAL, "At least one of the pre-conditions you specified did not hold")

    write = bucket.fs.pipe_file
    monkeypatch.setattr(bucket.fs, "pipe_file", refuse)
    with pytest.raises(raised), exclusive(bucket / "result"):
        pass
