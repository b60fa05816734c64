"""The main job as a researcher would script it: pandas, a sorted NumPy rate, scikit-learn. The peer of main_job.py."""

import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def rate(x):
    x = np.sort(x[np.isfinite(x)])
    epsilon = 0.2 * x.std()
    return (np.searchsorted(x, x + epsilon, "right") - np.searchsorted(x, x - epsilon, "left")).sum() / len(x) ** 2


def main(folder):
    labels = pd.concat(pd.read_csv(folder / f"{split}_split_Depression_AVEC2017.csv") for split in ("train", "dev"))
    labels = labels.sort_values("Participant_ID")
    rates = []
    for person in labels["Participant_ID"]:
        with zipfile.ZipFile(folder / f"{person}_P.zip").open(f"{person}_COVAREP.csv") as file:
            frames = pd.read_csv(file, header=None).to_numpy()
        rates.append([rate(channel) for channel in frames.T])
    X, y = np.array(rates), (labels["PHQ8_Score"] >= 10).to_numpy()
    model = make_pipeline(StandardScaler(), SelectKBest(f_classif, k=15), LogisticRegression())
    folds = StratifiedKFold(5, shuffle=True, random_state=42)
    auc, _, p = permutation_test_score(model, X, y, cv=folds, scoring="roc_auc", n_permutations=1000)
    scores = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    resamples = np.random.default_rng(42).integers(len(y), size=(2000, len(y)))
    print(auc, p, np.quantile([roc_auc_score(y[rows], scores[rows]) for rows in resamples], [0.025, 0.975]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
