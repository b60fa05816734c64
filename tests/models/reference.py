"""The default models written the slow, plain way, in scikit-learn, and tables to try them on."""

import numpy as np
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from voicedask.models.ridge import ALPHAS, INNER_FOLDS


def logistic_pipeline(select=15, C=1.0):
    solved = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12, max_iter=200)
    return make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(f_classif, k=select), solved)


def inner_folds(folds, person):
    """Each case's inner fold: people, in order of outer fold, are dealt in turn."""
    return np.unique(np.c_[folds, person], axis=0, return_inverse=True)[1] % INNER_FOLDS


def ridge_search(inner, select=15):
    """The tuned ridge for training cases in these inner folds."""
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(f_regression, k=select), Ridge())

    def summed_error(fitted, X, y):
        return -np.sum((fitted.predict(X) - y) ** 2)

    return GridSearchCV(pipeline, {"ridge__alpha": ALPHAS}, scoring=summed_error, cv=PredefinedSplit(inner))


def table(seed, cases=90, features=30, effect=0.6, missing=0.0, regression=False):
    """Simulated features of unlike scales, of which the first five follow the target."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=cases) if regression else rng.permutation(np.arange(cases) < 0.3 * cases).astype(float)
    X = rng.normal(size=(cases, features))
    X[:, :5] += effect * y[:, None]
    X = (X + rng.normal(size=features)) * 10.0 ** rng.integers(-3, 4, features)
    X[rng.random(X.shape) < missing] = np.nan
    return X, 10 + 4 * y if regression else y
