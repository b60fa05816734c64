"""Correlations between channels and their similarity graph, for everyone and per group."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study, cohort: "vd.Cohort | None" = None) -> "vd.Result":
    return vd.channel_correlations(cohort or vd.read_cohort(study, labelled=False), study)


if __name__ == "__main__":
    main("correlations", run)
