import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from voicedask.evaluation.metrics import auc
from voicedask.models.search import candidates, fit_search, inner_splits, search_predictions

NEIGHBOURS = (KNeighborsClassifier(), {"n_neighbors": [1, 5, 25]})


def visits(seed=0, effect=1.0):
    """Two near-identical rows for each of 60 people."""
    random = np.random.default_rng(seed)
    person = np.repeat(np.arange(60), 2)
    y, X = (person % 2).astype(float), random.normal(size=(60, 4))[person] + 0.01 * random.normal(size=(120, 4))
    X[:, 0] += effect * y
    X[3, 2] = np.nan
    return X, y, person


@pytest.mark.parametrize(
    "classifier",
    ["svm", NEIGHBOURS, *(pytest.param(name, marks=pytest.mark.slow) for name in ("forest", "boosting"))],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_dask_ml_picks_what_scikit_learn_picks(classifier, seed):
    X, y, person = visits(seed)
    pipeline, grid = candidates(classifier, seed)
    theirs = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=inner_splits(y, person, seed), refit=False).fit(X, y)
    ours = fit_search(classifier, X, y, person, seed)["model"]
    picked = getattr(ours, "estimator", ours) if classifier == "svm" else ours
    assert {name: getattr(picked, name.removeprefix("model__")) for name in grid} == theirs.best_params_


def test_tuning_cannot_reward_recognising_a_person():
    X, y, person = visits()
    assert all(not set(person[train]) & set(person[held]) for train, held in inner_splits(y, person, 0))
    assert fit_search(NEIGHBOURS, X, y, person, 0)["model"].n_neighbors > 1  # split by row, one neighbour is perfect


def test_predictions_are_of_held_out_cases_and_weights_are_copies():
    X, y, person = visits(effect=2)
    weights = np.where(person < 40, 1 + person % 3, 0)[None]
    [found] = search_predictions("svm", X, y, person, weights, 0)
    copies = np.repeat(np.arange(120), weights[0])
    expected = fit_search("svm", X[copies], y[copies], person[copies], 0).predict_proba(X[80:])[:, 1]
    assert np.isnan(found[:80]).all()
    np.testing.assert_allclose(found[80:], expected)
    assert auc(y, found) > 0.7
