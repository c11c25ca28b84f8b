"""Ridge regression, an RBF support vector machine and LightGBM, each tuned on a fold's validation rows.

Each takes a fold and gives its test rows' links: the fitted target, or the log odds.
"""

from collections.abc import Callable

import lightgbm
import numpy as np
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC, SVR

from naim_ray.additive.families import Family
from naim_ray.analysis.evaluation.kernels import descend, features_by_kind
from naim_ray.data.splits.assignment import TEST, TRAIN, VALIDATION
from naim_ray.datasets.splitting import SplitDataset


class Fold:
    def __init__(self, split: SplitDataset, family: Family) -> None:
        rows, self.family = split.dataset.rows, family
        self.x, self.y = rows.x, family.target(rows.y)
        self.train, self.valid, self.test = (
            np.flatnonzero(split.sides == s) for s in (TRAIN, VALIDATION, TEST)
        )
        self.known = np.flatnonzero(split.sides != TEST)
        self.discrete = np.array([column.is_discrete for column in split.dataset.schema.columns])
        self.texts = [each for each in rows.codes.values() if sparse.issparse(each)]
        self.kinds = features_by_kind(split.dataset.schema.columns, rows, self.known)

    def loss(self, link: np.ndarray) -> float:
        return float(self.family.loss(self.y[self.valid], link[:, None]).mean())


def ridge(fold: Fold) -> np.ndarray:
    """With a penalty for each kind of feature."""
    kinds = fold.kinds

    def link(weights: dict[str, float], fitted: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        x = sparse.hstack([sparse.csr_array(kinds[kind] * weights[kind]) for kind in kinds], format="csr")
        x = x if fold.texts else x.toarray()
        if fold.family.is_classifier:
            return (
                LogisticRegression(max_iter=1000).fit(x[fitted], fold.y[fitted]).decision_function(x[wanted])
            )
        return Ridge().fit(x[fitted], fold.y[fitted]).predict(x[wanted])

    best = descend(lambda each: fold.loss(link(each, fold.train, fold.valid)), dict.fromkeys(kinds, 0.5), 2)
    return link(best, fold.known, fold.test)


def svm(fold: Fold) -> np.ndarray:
    """With a bandwidth for each kind of feature. A classifier's margins are calibrated on the validation rows."""
    distances = {
        kind: euclidean_distances(each.astype(np.float32), squared=True) for kind, each in fold.kinds.items()
    }

    def margin(settings: dict[str, float], fitted: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        kernel = np.exp(sum(-settings[kind] * each for kind, each in distances.items()))[:, fitted]
        spread, y = fold.y.std(), fold.y[fitted]
        if fold.family.is_classifier:
            return (
                SVC(kernel="precomputed", C=settings["C"])
                .fit(kernel[fitted], y)
                .decision_function(kernel[wanted])
            )
        machine = SVR(kernel="precomputed", C=settings["C"] * spread, epsilon=settings["epsilon"] * spread)
        return machine.fit(kernel[fitted], y).predict(kernel[wanted])

    def calibration(valid: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        if not fold.family.is_classifier:
            return np.asarray
        platt = LogisticRegression(C=np.inf).fit(valid[:, None], fold.y[fold.valid])
        return lambda margins: platt.decision_function(margins[:, None])

    def loss(settings: dict[str, float]) -> float:
        return fold.loss(calibration(valid := margin(settings, fold.train, fold.valid))(valid))

    start = (
        dict.fromkeys(distances, 0.1) | {"C": 2.0} | ({} if fold.family.is_classifier else {"epsilon": 0.15})
    )
    best = descend(loss, start, 3)
    return calibration(margin(best, fold.train, fold.valid))(margin(best, fold.known, fold.test))


def _kernel_ridge(fold: Fold, parts: list[list[str]]) -> np.ndarray:
    """A sum of RBF kernels, one on each part of the kinds of feature. Only kinds within a part can interact."""
    distances = {kind: euclidean_distances(each, squared=True) for kind, each in fold.kinds.items()}

    def link(settings: dict[str, float], fitted: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        cells, y = np.ix_(np.r_[fitted, wanted], fitted), fold.y[fitted]
        kernel = sum(
            settings.get(f"part {at}", 1)
            * np.exp(sum(-settings[kind] * distances[kind][cells] for kind in part))
            for at, part in enumerate(parts)
        )
        machine = KernelRidge(settings["ridge"], kernel="precomputed").fit(kernel[: len(y)], y - y.mean())
        return machine.predict(kernel[len(y) :]) + y.mean()

    start = (
        dict.fromkeys(distances, 0.1) | {"ridge": 0.3} | {f"part {at}": 1.0 for at in range(1, len(parts))}
    )
    return link(
        descend(lambda each: fold.loss(link(each, fold.train, fold.valid)), start, 3), fold.known, fold.test
    )


def photos_apart(fold: Fold) -> np.ndarray:
    """For regression: any effect of the photos, plus any effect of all other inputs together."""
    photos = [kind for kind in fold.kinds if "code" in kind]
    return _kernel_ridge(fold, [photos, [kind for kind in fold.kinds if kind not in photos]])


def boosting(fold: Fold) -> np.ndarray:
    """The best of three tree sizes, each stopped early. A tree sees a random share of the wide features."""
    columns, kinds = np.where(fold.discrete & (fold.x < 0), np.nan, fold.x), fold.kinds
    x = np.hstack([columns, *(kinds[kind] for kind in ("codes", "mean code") if kind in kinds)])
    if fold.texts:
        common = (kinds["texts"][fold.known] != 0).sum(axis=0) >= 20  # no leaf may hold fewer rows
        x = sparse.csr_matrix(sparse.hstack([sparse.csr_array(x), kinds["texts"][:, common]]))
    shared = {"objective": "binary" if fold.family.is_classifier else "l2", "learning_rate": 0.05}
    shared |= {"max_bin": 31, "feature_fraction": 0.3, "min_data_per_group": 10}
    shared |= {"verbose": -1, "num_threads": 1, "force_col_wise": True}

    def rows(which: np.ndarray, **options: object) -> lightgbm.Dataset:
        categories = np.flatnonzero(fold.discrete).tolist()
        return lightgbm.Dataset(
            x[which], fold.y[which], categorical_feature=categories, params=shared, **options
        )

    trials, train = [], rows(fold.train)
    valid = rows(fold.valid, reference=train)
    for leaves in (4, 12, 31):
        settings, stop = shared | {"num_leaves": leaves}, lightgbm.early_stopping(40, verbose=False)
        trees = lightgbm.train(settings, train, 2000, [valid], callbacks=[stop])
        trials.append(
            (fold.loss(trees.predict(x[fold.valid], raw_score=True)), trees.best_iteration, settings)
        )
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    rounds = round(rounds * len(fold.known) / len(fold.train))
    return lightgbm.train(settings, rows(fold.known), rounds).predict(x[fold.test], raw_score=True)


PEERS = {"ridge": ridge, "RBF SVM": svm, "LightGBM": boosting}
PROBES = {"photos apart": photos_apart}
