import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from tests.models.reference import inner_folds, logistic_pipeline, ridge_search, table
from voicedask.evaluation.splits import split_people
from voicedask.evaluation.validation import cross_validate
from voicedask.models.linear import LinearModel
from voicedask.models.logistic import newton

both_tasks = pytest.mark.parametrize("regression", [False, True])


@pytest.mark.parametrize(
    ("features", "select", "C", "effect", "missing"),
    [(30, 15, 1, 0.6, 0), (30, 15, 1, 0.6, 0.2), (200, 6, 0.05, 0, 0.05), (1, 1, 1, 1, 0), (9, 9, 100, 8, 0)],
)
def test_logistic_predictions_equal_scikit_learn(features, select, C, effect, missing):
    X, y = table(1, features=features, effect=effect, missing=missing)
    splits = split_people(y, repeats=1)
    ours = cross_validate(LinearModel(select=select, C=C), X, y, splits).predictions[0]
    for train, test in splits.pairs():
        expected = logistic_pipeline(select, C).fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        np.testing.assert_allclose(ours[test], expected, atol=1e-7)


def test_ridge_predictions_equal_scikit_learn_with_people_whole_in_the_inner_folds():
    X, y = table(2, effect=0.25, missing=0.1, regression=True)
    person = np.sort(np.random.default_rng(0).integers(0, 45, len(y)))
    splits = split_people(y, person, repeats=1, regression=True)
    ours = cross_validate(LinearModel(regression=True), X, y, splits).predictions[0]
    penalties = set()
    for train, test in splits.pairs():
        search = ridge_search(inner_folds(splits.folds[0], person)[train]).fit(X[train], y[train])
        penalties.add(search.best_params_["ridge__alpha"])
        np.testing.assert_allclose(ours[test], search.predict(X[test]), atol=1e-8)
    assert len(penalties) > 1, "the table must make tuning matter"


@both_tasks
def test_weights_are_copies_of_people(regression):
    X, y = table(3, missing=0.1, regression=regression)
    folds = split_people(y, repeats=1, regression=regression).folds
    counts = np.random.default_rng(0).poisson(1, len(y))
    copies, model = np.repeat(np.arange(len(y)), counts), LinearModel(regression)
    weighted = model.out_of_fold(X, y[None], folds, counts[None], np.arange(len(y)))
    person = np.unique(copies, return_inverse=True)[1]
    copied = model.out_of_fold(X[copies], y[None, copies], folds[:, copies], np.ones((1, len(copies))), person)
    np.testing.assert_allclose(weighted[:, copies], copied, atol=1e-7)


@both_tasks
def test_other_held_out_people_do_not_change_a_prediction(regression):
    X, y = table(4, missing=0.1, regression=regression)
    splits, model = split_people(y, repeats=1, regression=regression), LinearModel(regression)
    watched, *others = np.flatnonzero(splits.folds[0] == 0)
    before = cross_validate(model, X, y, splits).predictions[0]
    X[others], y[others] = 1e12, 1 - y[others]
    after = cross_validate(model, X, y, splits).predictions[0]
    assert after[watched] == pytest.approx(before[watched], abs=1e-9)
    assert not np.allclose(after, before)


def test_offsets_scales_and_useless_columns_change_nothing():
    X, y = table(5, features=8)
    splits = split_people(y, repeats=2)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    useless = np.tile([0.1, np.nan, np.inf], (len(y), 1))
    expected = cross_validate(LinearModel(), X, y, splits).predictions
    for variant in (standard + 1e8, standard * 1e-9, np.asfortranarray(np.c_[useless, X])):
        np.testing.assert_allclose(cross_validate(LinearModel(), variant, y, splits).predictions, expected, atol=1e-6)


def test_without_a_usable_feature_the_model_predicts_the_training_share():
    y = np.tile([0.0, 0, 0, 1], 10)
    validation = cross_validate(LinearModel(), np.ones((40, 2)), y, split_people(y))
    np.testing.assert_allclose(validation.predictions, 0.25, atol=1e-7)
    assert validation.mean == 0.5


def test_the_fit_on_everyone_and_the_chosen_features_equal_scikit_learn():
    X, y = table(6, missing=0.1)
    fit, reference = LinearModel().fit(X, y), logistic_pipeline().fit(X, y)
    logit = fit.intercept + np.nan_to_num((X[:, fit.columns] - fit.means) / fit.deviations) @ fit.coefficients
    np.testing.assert_allclose(logit, reference.decision_function(X), atol=1e-6)
    splits = split_people(y, repeats=1)
    expected = [logistic_pipeline().fit(X[train], y[train])[2].get_support() for train, _ in splits.pairs()]
    np.testing.assert_array_equal(LinearModel().chosen_features(X, y, splits)[0], expected)


@pytest.mark.parametrize("start", [0.0, 0.3, -8.0, 200.0])
def test_newton_reaches_the_optimum_from_any_start(start):
    rng = np.random.default_rng(7)
    X, weights = rng.standard_t(2, (60, 4)), rng.uniform(0.2, 3, 60)
    y = (X[:, 0] + rng.normal(size=60) > 0.5).astype(float)
    coefficients = np.full(5, start)
    newton(np.ascontiguousarray(np.r_[np.ones((1, 60)), X.T]), y, weights, 10.0, coefficients)
    expected = LogisticRegression(C=10, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    np.testing.assert_allclose(coefficients, np.r_[expected.intercept_, expected.coef_[0]], atol=1e-6)
