"""Write a simulated cohort in the real input formats to OUT/simulate."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study) -> "vd.Result":
    return vd.simulate_cohort(study)


if __name__ == "__main__":
    main("simulate", run)
