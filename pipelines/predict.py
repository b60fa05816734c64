"""Apply a saved model to new people; with labels, an external validation."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study) -> "vd.Result":
    return vd.apply_model(study)


if __name__ == "__main__":
    main("predict", run)
