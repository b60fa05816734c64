"""Every analysis that the data allows, in one report."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study) -> "vd.Result":
    return vd.run_study(study)


if __name__ == "__main__":
    main("study", run)
