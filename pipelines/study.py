"""Every analysis that the data allows, in one report."""

from importlib import import_module

import voicedask as vd
from voicedask.cli import main

ANALYSES = ("permutation", "compare", "screening", "correlations", "gcnn")


def run(study: vd.Study) -> "vd.Result":
    return vd.run_study(study, {name: import_module(f"pipelines.{name}").run for name in ANALYSES})


if __name__ == "__main__":
    main("study", run)
