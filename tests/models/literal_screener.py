"""The screener's steps, one by one, in scikit-learn. It shares only the random undersampling with the product."""

import numpy as np
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from voicedask.arrays import generator
from voicedask.models.screener import undersample

CONVERGED = {"solver": "newton-cholesky", "tol": 1e-12}


def screened(Z, score, speech, demographics):
    both = np.column_stack([score, Z[:, speech]])
    residuals = both - LinearRegression().fit(Z[:, demographics], both).predict(Z[:, demographics])
    r = np.abs(np.corrcoef(residuals.T)[0, 1:])
    freedom = len(Z) - 2 - len(demographics)
    significant = 2 * stats.t.sf(r * np.sqrt(freedom / (1 - r**2)), freedom) < 0.05
    order = [speech[j] for j in np.argsort(-r) if significant[j]] or [speech[r.argmax()]]
    between, kept = np.corrcoef(Z.T), []
    for column in order:
        if all(abs(between[column, other]) <= 0.8 for other in kept):
            kept.append(column)
    return kept


def one_fold(screener, inputs, train, test, number, solver):
    X, y = screener.X, screener.y
    learned_from = np.arange(len(y)) if screener.before_split else train
    Z = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[learned_from]).transform(X)
    ranked = []
    if len(inputs.speech):
        ranked = screened(Z[learned_from], screener.score[learned_from], inputs.speech, screener.demographics)
    rows = undersample(y, train, generator(screener.seed, "undersampling", number))
    inner = list(StratifiedKFold(5, shuffle=True, random_state=screener.seed).split(rows, y[rows]))

    def validation(columns, C):
        values, labels, scores = Z[rows][:, columns], y[rows], []
        for fit, held in inner:
            model = LogisticRegression(C=C, **solver).fit(values[fit], labels[fit])
            if screener.criterion == "auc":
                scores.append(roc_auc_score(labels[held], model.decision_function(values[held])))
            else:
                scores.append(accuracy_score(labels[held], model.predict(values[held])))
        return round(np.mean(scores), 11)

    columns, best = list(inputs.demographics), -1
    for column in ranked:
        if (score := validation([*columns, column], 1)) <= best:
            break
        columns, best = [*columns, column], score
    C = max([1, 0.1, 10, 0.01, 100], key=lambda C: validation(columns, C))
    p = LogisticRegression(C=C, **solver).fit(Z[rows][:, columns], y[rows]).predict_proba(Z[test][:, columns])[:, 1]
    prior = y[train].mean()
    return p * prior / (p * prior + (1 - p) * (1 - prior))


def literal_predictions(screener, splits, inputs, solver=CONVERGED):
    """Return held-out probabilities, shape (repeat, case)."""
    predictions = np.full(splits.folds.shape, np.nan)
    for number, (train, test) in enumerate(splits.pairs()):
        repeat = number // splits.count
        kept = screener.taking_part(splits.folds[repeat], repeat)
        train, test = train[kept[train]], test[kept[test]]
        predictions[repeat, test] = one_fold(screener, inputs, train, test, number, solver)
    return predictions
