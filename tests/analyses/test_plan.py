import pandas as pd

from tests.gcnn.cohorts import voices, write_corpus


def test_a_dry_run_joins_the_labels_and_plans_every_analysis(command, tmp_path, capsys):
    corpus = write_corpus(tmp_path, voices(), split=["train", "dev", "test"])
    assert command("study", corpus, "--out", tmp_path, "--dry-run") == 0
    plan = capsys.readouterr().out
    assert "8 recordings of 8 people" in plan and "Measure hurst" in plan and "Measure linguistic" in plan

    pd.DataFrame({"id": ["someone", "another"], "PHQ8_Score": [3, 12]}).to_csv(tmp_path / "labels.csv", index=False)
    assert command("study", corpus, "--labels", tmp_path / "labels.csv", "--out", tmp_path, "--dry-run") == 2
    assert "someone" in capsys.readouterr().err
