import json

import numpy as np
import pandas as pd

from voicedask.simulation.table import simulate_table


def test_a_study_in_which_people_recover_is_joined_by_date_and_its_effect_found(tmp_path, command):
    truth = simulate_table(60, 20, effect=1.2, prevalence=0.4, questionnaire="phq9", visits=3)
    items = list(truth.filter(like="phq9_"))
    redcap = truth[["participant", "date", "age", "sex", *items]].rename(columns={"participant": "record_id"})
    redcap.insert(1, "redcap_event_name", "visit_" + truth["visit"].astype(str) + "_arm_1")
    redcap[["age", "sex"]] = redcap[["age", "sex"]].where(truth["visit"] == 1)
    redcap.to_csv(tmp_path / "redcap.csv", index=False)
    late = np.random.default_rng(0).integers(-5, 6, len(truth))
    late[4] = 25
    recorded = (pd.to_datetime(truth["date"]) + pd.to_timedelta(late, "D")).dt.strftime("%d/%m/%Y")
    speech = truth.filter(regex="participant|feature").assign(recorded=recorded)
    speech.sample(frac=1, random_state=0).to_csv(tmp_path / "speech.csv", index=False)

    data = tmp_path / "speech.csv", "--labels", tmp_path / "redcap.csv", "--visit=recorded=date", "--window=7"
    assert command("permutation", *data, "--repeats=1", "--permutations=99", "--resamples=0", "--out", tmp_path) == 0

    folder = tmp_path / "permutation"
    predictions, expected = pd.read_csv(folder / "predictions.csv"), truth.drop(index=4)
    assert list(predictions["participant"] + predictions["visit"]) == list(expected["participant"] + expected["date"])
    assert list(predictions["label"]) == list(expected[items].sum(axis=1) >= 10)
    assert (predictions.groupby("participant")["fold"].nunique() == 1).all()
    assert list(pd.read_csv(folder / "left_out.csv")["reason"]) == ["no questionnaire within 7 days"]
    result = json.loads((folder / "result.json").read_text())
    assert max(result["p_value"], result["p_value_matched"], result["change"]["p_value"]) < 0.05
