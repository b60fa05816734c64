"""What the audit adds to the main job's evaluation, on simulated tables. The target is at most 1.5 times."""

import argparse

from benchmarks.timing import best_time, row, scratch
from voicedask.analyses.audit.audit import audit
from voicedask.analyses.permutation import compare_with_chance
from voicedask.corpus.cohort import read_cohort
from voicedask.features.extraction import feature_table
from voicedask.settings.study import configure
from voicedask.simulation.table import simulate_table


def compare(people, recordings, **options):
    path = scratch() / f"audit_{people}_{recordings}.csv"
    simulate_table(people, recordings=recordings, sites=3, confound="age").to_csv(path, index=False)
    study = configure("permutation", path, out=scratch() / "audit", **options)
    cohort = read_cohort(study)
    table = feature_table(cohort, study)
    results = []
    repeats = 3 if people < 500 else 1
    evaluation = best_time(lambda: results.append(compare_with_chance(table, cohort, study)), repeats)
    audited = best_time(lambda: audit(results[0], table, cohort, study), repeats)
    work = f"The audit, {people:,} people x {recordings} recordings x 74 features, {study.evaluation.repeats} repeats"
    row(work, "the evaluation that it follows", evaluation, audited, "0.67x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="only check that the benchmark runs")
    if parser.parse_args().small:
        compare(60, 1, permutations=50, resamples=50)
    else:
        compare(142, 1)
        compare(142, 1, repeats=1)
        compare(42, 140)
        compare(1744, 1)
