import numpy as np
import pytest

from voicedask.simulation.table import simulate_table


def totals(table, questionnaire="phq8"):
    return table.filter(like=f"{questionnaire}_").sum(axis=1)


def test_the_effect_has_its_stated_size_in_the_informative_features_only():
    table = simulate_table(6000, 6, effect=0.5, informative=2, questionnaire="gad7")
    ill, features = totals(table, "gad7") >= 10, table.filter(like="feature_")
    assert ill.sum() == 1800
    np.testing.assert_allclose(features[ill].mean() - features[~ill].mean(), [0.5, 0.5, 0, 0, 0, 0], atol=0.09)
    np.testing.assert_allclose(features[~ill].std(), 1, atol=0.05)


@pytest.mark.parametrize("confound", ["age", "sex", "site"])
def test_a_confound_alone_links_features_and_score(confound):
    table = simulate_table(4000, 4, informative=1, confound=confound, sites=3).assign(total=totals)
    assert table["total"].corr(table["feature_4"]) > 0.35
    within = table[["total", "feature_4"]] - table.groupby(confound)[["total", "feature_4"]].transform("mean")
    assert abs(within["total"].corr(within["feature_4"])) < 0.05


def test_scores_change_between_visits_but_not_between_their_recordings():
    table = simulate_table(500, 2, visits=3, recordings=2, correlation=0.6).assign(total=totals)
    assert len(table) == 3000
    assert table.groupby(["participant", "visit"])["total"].nunique().eq(1).all()
    assert table.groupby("visit")["total"].mean().is_monotonic_decreasing
    assert np.corrcoef(table["feature_1"][::6], table["feature_1"][5::6])[0, 1] == pytest.approx(0.6, abs=0.1)


def test_the_seed_decides_the_cohort():
    assert simulate_table(seed=1).equals(simulate_table(seed=1))
    assert not simulate_table(seed=1).equals(simulate_table(seed=2))
