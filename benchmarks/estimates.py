"""Estimates against planted truth, and the ordinal, count and location models beside their alternatives.

    python -m benchmarks.estimates coverage|counts|contrasts [--draws 200]
    python -m benchmarks.estimates confounders|grades|places|photos_of_place DATA MORE [--sets houses] [--draws 3]

`benchmarks/fields.py` describes DATA and MORE.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import naim_ray
from benchmarks import fields
from benchmarks.kept_aside import LISTING
from benchmarks.report import print_chosen
from naim_ray import NAIMClassifier, NAIMRegressor
from naim_ray.stats.places import areas, in_space

CONFOUNDERS = {
    "houses": ["median lightness", "greenery"],
    "lesions": ["redness", "hair"],
    "faces": ["Smiling", "Eyeglasses"],
    "ads": ["mean chroma", "clothes"],
    "rooms": ["median lightness", "kitchen"],
}
OUTCOMES = {
    "gaussian": lambda rng, eta: rng.normal(eta),
    "binary": lambda rng, eta: rng.binomial(1, expit(eta)),
    "ordinal": lambda rng, eta: np.digitize(rng.logistic(eta), [-2, -0.5, 0.5, 2]),
    "negative_binomial": lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
}


def clustered(rng: np.random.Generator, clusters: int, by_cluster: bool, **additive) -> dict:
    """Estimate an effect of 1 on rows in clusters of unequal size, beside two columns that do not confound it."""
    cluster = np.repeat(np.arange(clusters), rng.integers(5, 35, clusters))
    x, shared = rng.normal(size=(2, len(cluster))), rng.normal(size=(3, clusters))[:, cluster]
    dose = shared[0] + (0 if by_cluster else rng.normal(size=len(cluster)))
    y = dose + np.sin(2 * x[0]) + 0.5 * shared[1] + 0.7 * shared[2] + rng.normal(size=len(cluster))
    frame = pd.DataFrame({"y": y, "dose": dose, "own": x[0], "shared": shared[1], "cluster": cluster})
    return naim_ray.estimate(frame, "y", "dose", group="cluster", additive=additive).record["effects"]["dose"]


def coverage(args: argparse.Namespace) -> Iterator[list]:
    yield ["Clusters", "The variable varies", "Draws", "Mean estimate", "Coverage"]
    for clusters, by_cluster in ((30, True), (30, False), (100, True)):
        draws = range(args.draws or 200)
        found = pd.DataFrame(
            clustered(np.random.default_rng([args.seed, n]), clusters, by_cluster) for n in draws
        )
        covered = ((found["low"] < 1) & (found["high"] > 1)).mean()
        how = "between clusters" if by_cluster else "also within them"
        yield [clusters, how, len(found), f"{found['value'].mean():.3f}", f"{covered:.1%}"]


def confounders(args: argparse.Namespace) -> Iterator[list]:
    """A hidden driver of the photos explains half of the variable's variance, and adds 1 to the outcome."""
    yield ["Field", "Confounder", "Bias with no controls", "With the photos", "Removed"]
    for field in args.sets or ["houses", "lesions", "faces"]:
        photos = fields.FIELDS[field](args.data, args.more)
        for name in CONFOUNDERS[field]:
            hidden, biases = stats.zscore(photos[name]), []
            for draw in range(args.draws or 2):
                noise = np.random.default_rng([args.seed, draw]).normal(size=(2, len(photos)))
                frame = photos[["image"]].assign(
                    dose=(dose := hidden + noise[0]), y=0.5 * dose + hidden + noise[1]
                )
                values = naim_ray.estimate(frame, "y", "dose", image="image").table["value"].to_numpy()
                known = naim_ray.estimate(
                    frame[["y", "dose"]].assign(hidden=hidden), "y", "dose", linear="hidden"
                )
                biases.append(values - known.effects["value"].iloc[0])
            before, after = np.mean(biases, axis=0)
            yield [field, name, f"{before:+.3f}", f"{after:+.3f}", f"{1 - after / before:.0%}"]


def counts(args: argparse.Namespace) -> Iterator[list]:
    yield [
        "Size",
        "Means",
        "Coverage of 80 % intervals",
        "Their width over the true ones'",
        "The Poisson family's",
    ]
    for size, low, high in ((0.5, 0, 3), (2, -1, 2), (2, 1, 5), (10, 1, 4)):
        figures = []
        for draw in range(args.draws or 5):
            rng = np.random.default_rng([args.seed, draw])
            frame = pd.DataFrame(rng.random((8000, 3)), columns=list("abc"))
            eta = low + (high - low) * (frame["a"] + np.sin(3 * frame["b"])) / 2
            y = (truth := stats.nbinom(size, size / (size + np.exp(eta)))).rvs(random_state=rng)
            needed, own = np.mean((truth.ppf(0.9) - truth.ppf(0.1))[3000:]), []
            for family in ("negative_binomial", "poisson"):
                ends = (
                    NAIMRegressor(family=family)
                    .fit(frame[:3000], y[:3000])
                    .predict_interval(frame[3000:])
                    .to_numpy()
                )
                own += [
                    np.mean((ends[:, 0] <= y[3000:]) & (y[3000:] <= ends[:, 1])),
                    np.diff(ends).mean() / needed,
                ]
            figures.append(own)
        covered, width, _, of_poisson = np.mean(figures, axis=0)
        yield [
            size,
            f"{np.exp(low):.1f} to {np.exp(high):.0f}",
            f"{covered:.1%}",
            f"{width:.2f}",
            f"{of_poisson:.2f}",
        ]


def contrasts(args: argparse.Namespace) -> Iterator[list]:
    """Column a has a curved effect and a pair with the category c, with which it is correlated."""
    yield ["Family", "Draws", "a from 0.2 to 0.8", "a from 0.45 to 0.55", "c from one level to another"]
    for family, draw_outcomes in OUTCOMES.items():
        covered = []
        for draw in range(args.draws or 100):
            rng = np.random.default_rng([args.seed, draw])
            a = rng.random(1500)
            c = np.where(rng.random(1500) < 0.2 + 0.5 * a, "p", rng.choice(["q", "r"], 1500))
            eta = 3 * a**2 + 1.5 * a * (c == "p") + 0.7 * (c == "q") - 1.5
            y = draw_outcomes(rng, eta)
            kind = NAIMClassifier if family in ("binary", "ordinal") else NAIMRegressor
            model, slope = (
                kind(additive={"family": family}).fit(pd.DataFrame({"a": a, "c": c}), y),
                3 + 1.5 * np.mean(c == "p"),
            )
            truths = {("a", 0.2, 0.8): 0.6 * slope, ("a", 0.45, 0.55): 0.1 * slope, ("c", "r", "q"): 0.7}
            found = {truth: model.contrast(*values) for values, truth in truths.items()}
            covered.append(
                [each["effect_low"] < truth < each["effect_high"] for truth, each in found.items()]
            )
        yield [family, len(covered), *(f"{each:.0%}" for each in np.mean(covered, axis=0))]


def _held_out(groups: np.ndarray, seed: int, folds: int = 5) -> Iterator[np.ndarray]:
    fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % folds
    return (fold == each for each in range(folds))


def grades(args: argparse.Namespace) -> Iterator[list]:
    yield [
        "Table",
        "Rows",
        "Ordinal: ranked probability score",
        "Multiclass",
        "Ordinal: log loss",
        "Multiclass",
    ]
    for name in args.sets or ["wine", "knees"]:
        if name == "wine":
            X = pd.read_csv(args.data / "tables/wine.csv.gz")
            y, groups, options = X.pop("quality").to_numpy(), X.groupby(list(X)).ngroup().to_numpy(), {}
        else:
            knees = fields.knees_table(args.more)
            knees = knees[knees["image"].isin(fields.knees(args.data, args.more)["image"])]
            X, y, groups = knees[["image"]], knees["grade"].to_numpy(), pd.factorize(knees["person"])[0]
            options = {"image": "image", "traits": False}
        classes, scores = np.unique(y), []
        for family in ("ordinal", "multiclass"):
            probability = pd.DataFrame(0.0, range(len(y)), classes)
            for test in _held_out(groups, args.seed):
                model = NAIMClassifier(bands=False, additive={"family": family}, **options)
                model.fit(X[~test], y[~test], groups=groups[~test])
                probability.loc[test, model.classes_] = model.predict_proba(X[test])
            errors = probability.to_numpy().cumsum(axis=1) - (y[:, None] <= classes)
            own = probability.to_numpy()[y[:, None] == classes]
            scores.append([np.square(errors[:, :-1]).mean(), -np.log(own.clip(1e-6)).mean()])
        yield [name, len(y), *(f"{each:.4f}" for each in np.transpose(scores).ravel())]


def _located(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, list[str]]:
    """Return a table's columns, its log prices, its groups, and the names of its coordinates."""
    if name == "california":
        X = pd.read_csv(data / "tables/california.csv.gz")
        return X, np.log(X.pop("median_house_value").to_numpy()), np.arange(len(X)), ["latitude", "longitude"]
    frame = pd.read_csv(data / "airbnb/listings.csv.gz")
    price = pd.to_numeric(frame["price"].astype(str).str.replace(r"[$,]", "", regex=True), errors="coerce")
    frame, y = frame[price > 0], np.log(price[price > 0].to_numpy())
    return frame[LISTING], y, pd.factorize(frame["host_id"])[0], ["latitude", "longitude"]


def places(args: argparse.Namespace) -> Iterator[list]:
    yield ["Table", "Held out", "RMSE with two columns", "With the surface", "Ratio of the fits' times"]
    for name in args.sets or ["stockholm", "california"]:
        X, y, groups, names = _located(args.data, name)
        centres = pd.DataFrame(in_space(*X[names].to_numpy().T)).groupby(groups).mean().to_numpy()
        for what, units in (("groups", groups), ("areas", areas(centres, 128)[groups])):
            errors, seconds = [[], []], np.zeros(2)
            for test in list(_held_out(units, args.seed))[: args.draws or 5]:
                for at, data in enumerate(({}, {"location": names})):
                    started, model = time.process_time(), NAIMRegressor(data=data)
                    model.fit(X[~test], y[~test], groups=groups[~test])
                    seconds[at] += time.process_time() - started
                    errors[at] += list(model.predict(X[test]) - y[test])
            yield [
                name,
                what,
                *(f"{each:.4f}" for each in np.sqrt(np.square(errors).mean(axis=1))),
                f"{seconds[1] / seconds[0]:.1f}",
            ]


def photos_of_place(args: argparse.Namespace) -> Iterator[list]:
    """Each row gets a code that shows only its place: smooth random fields of the coordinates, and noise."""
    yield ["Table", "The model has", "The code's gain", "Its 95 % interval"]
    for name in args.sets or ["stockholm", "california"]:
        X, y, groups, names = _located(args.data, name)
        rng, points = np.random.default_rng(args.seed), in_space(*X[names].to_numpy().T)
        waves = np.cos(points @ rng.normal(0, 3 / points.std(axis=0).max(), (3, 64)) + rng.uniform(0, 7, 64))
        X = X.assign(view=list(waves + rng.normal(0, 0.3, waves.shape))).drop(
            columns="neighbourhood_cleansed", errors="ignore"
        )
        options = {"no place": {"exclude": names}, "two columns": {}, "the surface": {"location": names}}
        for what, data in options.items():
            model = NAIMRegressor(codes="view", bands=False, data=data).fit(X[:300], y[:300])
            gain = model.cross_validate(X, y, groups=groups, folds=None).gains.loc["view"]
            yield [name, what, f"{gain['value']:.1%}", f"{gain['low']:.1%} to {gain['high']:.1%}"]


if __name__ == "__main__":
    print_chosen(__doc__, [coverage, confounders, counts, contrasts, grades, places, photos_of_place])
