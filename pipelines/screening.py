"""The anxiety screener's nested protocol."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study, cohort: "vd.Cohort | None" = None) -> "vd.Result":
    cohort = cohort or vd.read_cohort(study)
    table = vd.feature_table(cohort, study)
    result = vd.clinical_tables(vd.evaluate_screener(table, cohort, study), table, cohort, study)
    return vd.audit(result, table, cohort, study)


if __name__ == "__main__":
    main("screening", run)
