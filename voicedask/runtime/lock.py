"""One writer at a time for a corpus or a result. A killed run leaves no lock that needs removing by hand."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout
from upath import UPath

from voicedask.errors import InputError
from voicedask.runtime.cache import is_local

RENEWAL_SECONDS = 5.0
LEASE_RENEWALS = 6  # a lease that has missed this many belongs to a run that is dead


def lock_file(location: UPath) -> UPath:
    return location.parent / f".{location.name}.lock"


@contextmanager
def exclusive(location: UPath) -> Iterator[None]:
    """Hold `location` against other runs, or refuse if one holds it."""
    busy = InputError(f"Another run is writing {location}. Wait for it to end, or give this one another --out.")
    if not is_local(location):
        with _lease(lock_file(location), busy):
            yield
        return
    try:
        location.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(lock_file(location).path).acquire(timeout=0)
    except Timeout:
        raise busy from None
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{location.parent} is not a folder that you can write. Give another --out.") from error
    with held:
        yield


@contextmanager
def _lease(path: UPath, busy: InputError) -> Iterator[None]:
    """An object store has no locks, so the holder keeps rewriting an object. No two clocks are ever compared."""

    def holder() -> bytes | None:
        path.fs.invalidate_cache()  # s3fs would answer from a listing made before the lock was taken
        with suppress(FileNotFoundError):
            return path.fs.cat_file(path.path)
        return None

    if seen := holder():
        for _ in range(2 * LEASE_RENEWALS):
            time.sleep(RENEWAL_SECONDS / 2)
            if (now := holder()) is None:
                break
            if now != seen:
                raise busy
        else:
            path.fs.rm_file(path.path)
    try:
        path.fs.pipe_file(path.path, uuid.uuid4().bytes, mode="create")
    except OSError:  # only AWS's refusal becomes a FileExistsError
        if holder():
            raise busy from None
        raise

    def renew() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with suppress(Exception):  # the next renewal may get through
                path.fs.pipe_file(path.path, uuid.uuid4().bytes)

    released, renewer = threading.Event(), threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(Exception):  # it expires anyway, and the run's own error matters more
            path.fs.rm_file(path.path)
