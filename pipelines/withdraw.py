"""Remove people who withdrew their consent from a corpus and its cache."""

import voicedask as vd
from voicedask.cli import main


def run(study: vd.Study) -> None:
    print(*vd.withdraw(study), sep="\n")


if __name__ == "__main__":
    main("withdraw", run)
