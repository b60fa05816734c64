"""One row of features per participant, as CSV and Parquet."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study) -> "vd.Result":
    cohort = vd.read_cohort(study, labelled=False)
    return vd.list_features(vd.feature_table(cohort, study), cohort, study)


if __name__ == "__main__":
    main("features", run)
