"""A whole study on a simulated cohort, and its rerun with nothing changed."""

import tempfile

from benchmarks.inputs import interviews
from benchmarks.timing import row, scratch, timed_command

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=scratch()) as out:
        study = ["-m", "pipelines.study", interviews(40, 0.5), "--out", out]
        (first, _), (again, _) = timed_command(study), timed_command(study)
    row("`study` again, 40 simulated half-minute interviews", "its first run", first, again, 10)
