"""Test loss and fit time beside EBM's defaults or LightGBM, on paired splits of real tables.

    python -m benchmarks.tables DATA --out RESULTS [--peer lightgbm | tuned-lightgbm]

DATA holds `tables.json` ({name: {"target", "family", "exposure"?}}) and one `NAME.csv.gz` for each entry.
Every fit is stored in RESULTS as it ends and is not run again, so a run can be resumed or shared between
processes. Both models get one core.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, mean_poisson_deviance, root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks.readability import boosted_link
from benchmarks.report import print_table

LOSSES = {"gaussian": root_mean_squared_error, "binary": log_loss, "poisson": mean_poisson_deviance}
Predict = Callable[[pd.DataFrame, np.ndarray | None], np.ndarray]
Fit = Callable[[pd.DataFrame, np.ndarray, np.ndarray | None], Predict]


def ebm(family: str) -> Fit:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    def fit(frame: pd.DataFrame, y: np.ndarray, offset: np.ndarray | None) -> Predict:
        if family == "binary":
            classifier = ExplainableBoostingClassifier(n_jobs=1).fit(frame, y)
            return lambda frame, offset: classifier.predict_proba(frame)[:, 1]
        objective = "poisson_deviance" if family == "poisson" else "rmse"
        model = ExplainableBoostingRegressor(n_jobs=1, objective=objective).fit(frame, y, init_score=offset)
        return lambda frame, offset: model.predict(frame, init_score=offset)

    return fit


def lightgbm(family: str, is_tuned: bool = False) -> Fit:
    def fit(frame: pd.DataFrame, y: np.ndarray, offset: np.ndarray | None) -> Predict:
        levels = {
            name: pd.CategoricalDtype(frame[name].dropna().unique()) for name in frame.select_dtypes("str")
        }
        is_valid = np.random.default_rng(0).random(len(y)) < 0.2
        link = boosted_link(frame.astype(levels), y, offset, is_valid, family, "auto", is_tuned)

        def predict(frame: pd.DataFrame, offset: np.ndarray | None) -> np.ndarray:
            known = frame.assign(
                **{n: frame[n].where(frame[n].isin(t.categories)) for n, t in levels.items()}
            )
            return {"binary": expit, "poisson": np.exp}.get(family, np.asarray)(
                link(known.astype(levels), offset)
            )

        return predict

    return fit


def naim(family: str) -> Fit:
    from naim_ray.additive.config import AdditiveConfig
    from naim_ray.additive.rows import Rows
    from naim_ray.data.tables.schema import infer_schema
    from naim_ray.fitting import fit as fitting

    def fit(frame: pd.DataFrame, y: np.ndarray, offset: np.ndarray | None) -> Predict:
        schema = infer_schema(frame)
        rows = Rows(schema.encode(frame), y, offset=offset)
        config, classes = AdditiveConfig(family=family), 2 if family == "binary" else 0
        model = fitting.fit(schema.columns, rows, None, config, classes=classes)
        return lambda frame, offset: model.response(
            model.linear_predictor(schema.encode(frame), offset=offset)
        )[:, 0]

    return fit


MODELS = {"ebm": ebm, "lightgbm": lightgbm, "tuned-lightgbm": partial(lightgbm, is_tuned=True), "naim": naim}


def measure(model: str, path: Path, task: dict[str, str], split: int) -> dict[str, float]:
    """Fit on a random four fifths of a table, and score the rest."""
    frame = pd.read_csv(path)
    y = frame.pop(task["target"]).to_numpy(float)
    offset = np.log(frame.pop(task["exposure"]).to_numpy(float)) if "exposure" in task else None
    test, train = np.split(np.random.default_rng(split).permutation(len(y)), [len(y) // 5])
    fit = MODELS[model](task.get("fitted_as", task["family"]))
    with threadpool_limits(1):
        started = time.process_time()
        predict = fit(frame.iloc[train], y[train], None if offset is None else offset[train])
        seconds = time.process_time() - started
    predicted = predict(frame.iloc[test], None if offset is None else offset[test])
    return {"loss": float(LOSSES[task["family"]](y[test], predicted)), "seconds": seconds}


def summarise(out: Path, tables: list[str], splits: int, peer: str) -> None:
    lines, time_ratios = [], []
    for table in tables:
        paths = [
            [out / f"{model}-{table}-{split}.json" for model in (peer, "naim")] for split in range(splits)
        ]
        paired = [[json.loads(p.read_text()) for p in pair] for pair in paths if all(map(Path.exists, pair))]
        if not paired:
            continue
        loss, seconds = (np.array([[r[key] for r in pair] for pair in paired]) for key in ("loss", "seconds"))
        change = 100 * (loss[:, 1] / loss[:, 0] - 1)
        error = f" ± {change.std(ddof=1) / len(change) ** 0.5:.2f}" if len(change) > 1 else ""
        time_ratios.append(seconds[:, 1].mean() / seconds[:, 0].mean())
        lines.append(
            [
                table,
                len(paired),
                *(f"{value:.5g}" for value in loss.mean(0)),
                f"{change.mean():+.2f}{error} %",
                *(f"{value:.1f}" for value in seconds.mean(0)),
                f"{time_ratios[-1]:.3f}",
            ]
        )
    if lines:
        header = ["Table", "Splits", "Its loss", "Our loss", "Change", "Its CPU s", "Our CPU s", "Time ratio"]
        print_table(header, lines)
        print(f"\nGeometric mean of the time ratios: {np.exp(np.log(time_ratios).mean()):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--peer", choices=[name for name in MODELS if name != "naim"], default="ebm")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--splits", type=int, default=3)
    args = parser.parse_args()
    tasks = json.loads((args.data / "tables.json").read_text())
    tables = args.tables or list(tasks)
    args.out.mkdir(parents=True, exist_ok=True)
    for split in range(args.splits):
        for table in tables:
            for model in (args.peer, "naim"):
                path = args.out / f"{model}-{table}-{split}.json"
                if not path.exists():
                    result = measure(model, args.data / f"{table}.csv.gz", tasks[table], split)
                    path.write_text(json.dumps(result))
                    print(f"{model}, {table}, split {split}: {result}", flush=True)
    summarise(args.out, tables, args.splits, args.peer)


if __name__ == "__main__":
    main()
