"""Time `compare`, with its defaults, on a folder of simulated interviews.

    python -m benchmarks.compare FOLDER [options of compare]

Ingestion is timed apart. The second run has another seed, so it reuses the features but shuffles the frames anew.
"""

import argparse
import tempfile

from benchmarks.timing import duration, scratch, timed_command


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", help="as written by python -m pipelines.simulate --participants 142 --minutes 15")
    parser.add_argument("--rerun", action="store_true", help="also time the second run")
    options, passed_on = parser.parse_known_args()
    runs = {"ingest": ["pipelines.ingest"], "compare": ["pipelines.compare", *passed_on]}
    if options.rerun:
        runs["compare, another seed"] = ["pipelines.compare", *passed_on, "--seed", 7]
    with tempfile.TemporaryDirectory(dir=scratch()) as out:
        for name, command in runs.items():
            seconds, peak = timed_command(["-m", *command, options.folder, "--out", out])
            print(f"{name}: {duration(seconds)}; largest process {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
