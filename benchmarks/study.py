"""A whole study on a simulated cohort, and its rerun with nothing changed."""

import argparse
import tempfile

from benchmarks.timing import row, scratch, timed_command


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=40)
    parser.add_argument("--minutes", type=float, default=0.5)
    size = parser.parse_args()
    data = scratch() / f"study-{size.participants}x{size.minutes:g}"
    timed_command(
        ["-m", "pipelines.simulate", "--participants", size.participants, "--minutes", size.minutes, "--out", data]
    )
    with tempfile.TemporaryDirectory(dir=scratch()) as out:
        study = ["-m", "pipelines.study", data / "simulate", "--out", out]
        (first, _), (again, _) = timed_command(study), timed_command(study)
    work = f"`study` again, {size.participants} simulated {size.minutes:g}-minute interviews"
    row(work, "its first run", first, again, 10)


if __name__ == "__main__":
    main()
