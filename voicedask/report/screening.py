"""Topic: the screener's nested protocol."""

import pandas as pd

from voicedask.evaluation.result import Result
from voicedask.evaluation.significance import ALPHA
from voicedask.report import charts
from voicedask.report.chance import CLASSIFIERS, headline, inference_sentences, roc_figure, scheme_sentence, too_narrow
from voicedask.report.parts import Block, Bullets, Figure, Section, Table
from voicedask.report.words import listed, number, outcome, p_number, p_phrase, people, percent, pooled

SHOWN = 15
SCREENED_FIRST = (
    "Features were screened and scaled on everyone before the split, so the held-out people helped to choose them. "
    "That inflates the AUC, and often makes pure noise significant."
)
UNDERSAMPLED_FIRST = (
    "The classes were balanced before the split, so each repeat scores only some of the people, "
    "and its probabilities assume that half of them are positive."
)


def verdict(result: Result) -> list[str]:
    summary = result.summary
    opening = headline(summary, "speech features", "screen for")
    if summary["settings"]["prepare_before_split"]:
        opening = (
            f"With features chosen before the split, which inflates it: AUC {number(summary['auc_mean'], 2)} for "
            f"{outcome(summary)}, {p_phrase(summary.get('p_value'))}."
        )
    return [opening, operating_sentence(summary["operating_point"]), *_added_to_demographics(result)]


def operating_sentence(point: dict[str, float]) -> str:
    return (
        f"At the threshold chosen in training, sensitivity is {percent(point['sensitivity'])} and specificity "
        f"{percent(point['specificity'])}. Where {100 * point['prevalence']:.3g}% of people are positive, "
        f"{percent(point['ppv'])} of those flagged would be."
    )


def _added_to_demographics(result: Result) -> list[str]:
    sentences, demographics = [], listed(result.summary["screening"]["demographics"])
    for row in result.tables["screeners"].query("group == 'all' and against == 'demographics'").itertuples():
        both, alone = (f"AUC {number(auc, 2)}" for auc in (row.auc_mean, row.auc_mean - row.gain))
        if pd.isna(row.gain_p_value):
            sentences.append(f"Speech with {demographics} reaches {both}, against {alone} without speech (untested).")
            continue
        # In a matched cohort, demographics score below 0.5, so that beating them is not enough.
        claim = "adds" if row.gain_p_value < ALPHA and row.p_value < ALPHA else "is not shown to add"
        sentences.append(
            f"Speech {claim} to {demographics}: {both} with it, {alone} without ({p_phrase(row.gain_p_value)})."
        )
    return sentences


def weaknesses(result: Result) -> list[str]:
    settings, found = result.summary["settings"], []
    if settings["prepare_before_split"]:
        found += [SCREENED_FIRST, UNDERSAMPLED_FIRST]
    if settings["criterion"] == "accuracy":
        found.append("Features and C were chosen by accuracy, while the result is judged by the AUC.")
    return found + too_narrow(result.summary)


def sections(result: Result) -> list[Section]:
    summary = result.summary
    models: list[Block] = [roc_figure(result), _chosen_figure(result), _model_table(result)]
    models.insert(0, f"The headline model is everyone on all speech features. Its pooled AUC is {pooled(summary, 3)}.")
    if skipped := summary["screening"]["skipped"]:
        models += ["Not run:", Bullets(skipped)]
    in_use: list[Block] = [operating_table(result), *_gain_figure(result)]
    return [Section("Screeners against chance", models), Section("The screener in use", in_use)]


def _model_table(result: Result) -> Table:
    rows = result.tables["screeners"]
    gains = [
        f"{row.gain:+z.3f} over {row.against}, {p_phrase(row.gain_p_value)}" if row.against else ""
        for row in rows.itertuples()
    ]
    groups = [f"{row.group.capitalize()} ({row.people:,})" for row in rows.itertuples()]
    columns = {"People": groups, "Inputs": rows["inputs"], "AUC": rows["auc_mean"], "SD": rows["auc_sd"]}
    shown = pd.DataFrame(columns | {"t": rows["t"], "p": rows["p_value"]} | ({"Gain": gains} if any(gains) else {}))
    caption = (
        "The mean and SD of the outer folds' AUCs, and the one-sided corrected t test against 0.5. A gain is tested "
        "on the same splits. Only the first row is the planned test: no p-value is corrected for the others."
    )
    if "null" in result.arrays:
        caption += " The verdict's p-value is by permutation, so it differs from the first row's."
    return Table(shown, caption, {"p": p_number, "t": lambda t: number(t, 2)})


def _chosen_figure(result: Result) -> Figure:
    top = result.tables["chosen_features"].query("group == 'all'").head(SHOWN)
    caption = f"How often the headline model chose each of its {len(top)} most frequent features."
    return charts.bars("chosen_features", caption, list(top["feature"]), top["share"], xlabel="Share of outer folds")


def operating_table(result: Result) -> Table:
    """Show the result's table `operating_points`."""
    rows = result.tables["operating_points"]
    shown = {"People": [f"{row.group.capitalize()} ({row.people:,})" for row in rows.itertuples()]}
    for name in ("sensitivity", "specificity"):
        shares = rows[[name, f"{name}_low", f"{name}_high"]].map(percent)
        shown[name.capitalize()] = ["{} ({} to {})".format(*row) for row in shares.to_numpy()]
    names = {"prevalence": "Prevalence", "ppv": "PPV", "npv": "NPV"}
    shown |= {label: [percent(share, 1) for share in rows[name]] for name, label in names.items()}
    caption = (
        "One model's calls at the threshold chosen in training (a probability of about "
        f"{number(result.summary['operating_point']['threshold'], 2)}), with 95% Wilson intervals. The positive and "
        "negative predictive values hold at the prevalence shown, which --prevalence sets."
    )
    return Table(pd.DataFrame(shown), caption)


def _gain_figure(result: Result) -> list[Figure]:
    if not (gain := result.summary.get("recording_gain")):
        return []
    rows = result.tables["recordings"]
    measured, correlation = rows.dropna(), number(gain["correlation"], 2)
    curves = {
        "Measured": (measured["recordings"], measured["measured"]),
        f"Projected at correlation {correlation}": (rows["recordings"], rows["projected"]),
    }
    cases = people(gain["cases"]) if result.summary["cases"] == result.summary["participants"] else "cases"
    caption = (
        f"Averaging a person's recordings, in the same {cases} throughout: AUC {number(gain['auc_one'])} from one and "
        f"{number(gain['auc_all'])} from {gain['recordings']}. The projection assumes recordings of one kind, with "
        f"normal errors that correlate {correlation} within a person, which is the value measured here."
    )
    return [charts.lines("recordings", caption, curves, xlabel="Recordings per person", ylabel="AUC", reference=0.5)]


def methods(result: Result) -> list[str]:
    design, settings = result.summary["screening"], result.summary["settings"]
    where = "On all participants, before splitting" if settings["prepare_before_split"] else "Within each training set"
    given = f", given {listed(design['demographics'])}," if design["demographics"] else ""
    sentences = [
        f"{where}, missing values were replaced by the mean and the {design['features']:,} features were standardised. "
        f"Those whose correlation with the score{given} had p < 0.05 were kept (or else the best one), less the weaker "
        "of each pair with |r| > 0.8, and the larger class was undersampled, anew in each repeat.",
        _model_sentence(design["model"], settings["criterion"]),
    ]
    if not settings["prepare_before_split"]:
        sentences.append("Probabilities were corrected for the undersampling.")
    return [*sentences, scheme_sentence(design, settings), *inference_sentences(result)]


def _model_sentence(model: str, criterion: str) -> str:
    if model != "logistic":
        return (
            f"They entered {CLASSIFIERS.get(model, f'a {model}')}, tuned by grid search on inner folds. "
            "The threshold was the training set's share of positives."
        )
    return (
        "Features entered L2-regularised logistic regression in order of correlation until the "
        f"{'AUC' if criterion == 'auc' else criterion} of five inner folds stopped improving. The same folds chose C, "
        "and the threshold by Youden's index."
    )
