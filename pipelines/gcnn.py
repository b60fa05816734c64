"""Train and evaluate the graph network."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study, cohort: "vd.Cohort | None" = None) -> "vd.Result":
    cohort = vd.network_cohort(cohort or vd.read_cohort(study), study)
    return vd.audit(vd.evaluate_network(cohort, study), None, cohort, study)


if __name__ == "__main__":
    main("gcnn", run)
