"""What the audit adds to the main job's evaluation, on simulated tables. The target is at most 1.5 times."""

import tempfile

import voicedask as vd
from benchmarks.timing import best_time, row


def compare(people, out):
    vd.simulate_table(people, sites=3, confound="age").to_csv(f"{out}/table.csv", index=False)
    study = vd.configure("permutation", f"{out}/table.csv", out=out)
    cohort = vd.read_cohort(study)
    table, results = vd.feature_table(cohort, study), []
    repeats = 3 if people < 500 else 1
    evaluation = best_time(lambda: results.append(vd.compare_with_chance(table, cohort, study)), repeats)
    audited = best_time(lambda: vd.audit(results[0], table, cohort, study), repeats)
    row(f"The audit, {people:,} people x 74 features", "the evaluation that it follows", evaluation, audited, 0.67)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        for people in (142, 1744):
            compare(people, out)
