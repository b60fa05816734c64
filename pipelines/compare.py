"""Feature families side by side, corrected for trying several, with the radius curve and the time-order control."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study, cohort: "vd.Cohort | None" = None) -> "vd.Result":
    cohort = cohort or vd.read_cohort(study)
    table = vd.comparison_table(cohort, study)
    result = vd.compare_families(table, cohort, study)
    result |= vd.radius_curve(table, cohort, study) | vd.time_order_control(table, cohort, study)
    return vd.audit(result, table, cohort, study)


if __name__ == "__main__":
    main("compare", run)
