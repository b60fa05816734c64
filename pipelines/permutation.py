"""Features, cross-validated AUC, permutation p-value, bootstrap interval and report."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study, cohort: "vd.Cohort | None" = None) -> "vd.Result":
    cohort = cohort or vd.read_cohort(study)
    table = vd.feature_table(cohort, study)
    result = vd.compare_with_chance(table, cohort, study)
    if "recurrence" in table.families:
        result |= vd.recurrence_examples(cohort, study)
    result = vd.clinical_tables(result, table, cohort, study)
    return vd.audit(result, table, cohort, study)


if __name__ == "__main__":
    main("permutation", run)
