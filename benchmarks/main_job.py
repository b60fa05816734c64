"""The whole command beside a plain script, on simulated interviews: python -m benchmarks.main_job [PEOPLE]"""

import sys
import tempfile

from benchmarks.inputs import interviews
from benchmarks.timing import row, timed_command


def main(people=142):
    folder = interviews(people)
    with tempfile.TemporaryDirectory() as out:
        timed_command(["-m", "pipelines.permutation", "--out", out])  # compiles the kernels, once per installation
        command = ["-m", "pipelines.permutation", folder, "--frames", "all", "--repeats", 1, "--out", out]
        first, memory = timed_command(command)
        again, _ = timed_command([*command, "--seed", 7])
    script, script_memory = timed_command(["-m", "benchmarks.plain_script", folder])
    peer = "a script: pandas, NumPy, scikit-learn"
    row(f"`permutation`, {people} simulated 15-minute archives", peer, script, first, 4)
    row("The same with another seed", peer, script, again, 10)
    print(f"Largest process: {memory:.0f} MB; the script: {script_memory:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
