"""Options of the model, its cross-validation, its test and its interval."""

from dataclasses import dataclass
from typing import Literal

from voicedask.errors import InputError
from voicedask.settings.options import option

USUAL_EFFORT = {"repeats": 10, "permutations": 1000, "resamples": 2000}
# A tuned classifier costs thousands of logistic fits, so it is tested and given an interval by the corrected t.
TUNED_EFFORT = {"repeats": 1, "permutations": 0, "resamples": 0}
RECURRENCE_PIPELINES = ("permutation", "bootstrap", "compare")


@dataclass(frozen=True)
class Evaluation:
    """Evaluation"""

    task: Literal["classification", "regression"] = option(
        "classification", "Predict a class, or the score itself by ridge regression."
    )
    classifier: Literal["logistic", "svm", "forest", "boosting"] = option(
        "logistic", "The classifier. All but logistic are tuned by a grid search inside each training fold."
    )
    select: int = option(15, "Features that logistic and ridge regression keep in each training fold.", minimum=1)
    folds: int = option(5, "Folds of the cross-validation.", minimum=2)
    repeats: int = option(
        None,
        "Repeats of the cross-validation, each on other splits. Default: 10, or 1 with a tuned classifier.",
        minimum=1,
        maximum=1000,
        defaults={"gcnn": 1, "screening": 7},
        paper=dict.fromkeys(RECURRENCE_PIPELINES, 1),
    )
    seed: int = option(42, "Seed of every random choice.", minimum=0, maximum=2**32 - 1)
    permutations: int = option(
        None,
        "Label permutations behind the p-value. Default: 1000, or 0 with a tuned classifier, "
        "which then gets the corrected t test.",
        minimum=0,
        maximum=1_000_000,
        defaults={"bootstrap": 0, "screening": 0},
    )
    resamples: int = option(
        None,
        "Bootstrap resamples behind the interval; with 0 it comes from the corrected t of the folds. "
        "Default: 2000, or 0 with a tuned classifier.",
        minimum=0,
        maximum=1_000_000,
        defaults={"screening": 0},
    )
    interval: Literal["refitted", "fixed"] = option(
        "refitted",
        "Refit the model on each resample, or resample fixed predictions, which gives too narrow an interval.",
        paper={"*": "fixed"},
    )
    confounds: tuple[str, ...] = option((), "Label columns that may explain a result.", metavar="A,B", commas=True)
    holdout: Literal["dev", "test"] | None = option(
        None, "Score a corpus's official split in place of random folds: dev after training on train, test after both."
    )
    leave_out: str | None = option(
        None, "In place of random folds, score each value of this column in turn, such as a site.", metavar="COL"
    )

    def __post_init__(self) -> None:
        if self.holdout and self.leave_out:
            raise InputError("--holdout and --leave-out each replace the random folds. Give only one of them.")
        if self.regression and self.classifier != "logistic":
            raise InputError(f"--classifier {self.classifier} predicts a class. Leave it out with --task regression.")
        for name, default in self.default_effort(tuned=self.classifier != "logistic").items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)
        if 0 < self.resamples < 20:
            raise InputError(f"--resamples {self.resamples} is too few for an interval. Give at least 20, or 0.")

    @property
    def regression(self) -> bool:
        return self.task == "regression"

    @property
    def named_columns(self) -> list[str]:
        """The columns that these options give a part, and that are therefore never features of a table."""
        return [*self.confounds, *filter(None, [self.leave_out])]

    def default_effort(self, tuned: bool) -> dict[str, int]:
        """Return the default numbers of replicates. Those of an official split refit nothing, so are always cheap."""
        return TUNED_EFFORT if tuned and not self.holdout else USUAL_EFFORT
