"""Files to OUT/corpus.zarr, with a quality summary."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study) -> "vd.Result":
    return vd.summarise_quality(vd.read_cohort(study, labelled=False), study)


if __name__ == "__main__":
    main("ingest", run)
