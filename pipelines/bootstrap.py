"""Features, cross-validated AUC, bootstrap interval and report, without the permutations."""

from pipelines.permutation import run  # The same recipe: here --permutations defaults to 0.
from voicedask.cli import main

__all__ = ["run"]

if __name__ == "__main__":
    main("bootstrap", run)
