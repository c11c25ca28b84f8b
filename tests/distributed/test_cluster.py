import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from naim_ray.bundle import store
from tests.support.trackers import mlflow_run, scalars

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_submitted_job_trains_the_demo(head, tmp_path):
    job = ["python", "jobs/train.py", "--out", tmp_path, "--set", "autoencoder.preset=tiny", "--rows", "600"]
    command = ["ray", "job", "submit", "--address", head.dashboard, "--working-dir", ROOT, "--", *job]
    done = subprocess.run(command, env=head.environment, capture_output=True, text=True)
    assert done.returncode == 0 and "Joining the Ray cluster" in done.stdout, done.stdout + done.stderr
    assert json.loads((tmp_path / "metrics.json").read_text())["image_gain"]["low"] > 0.5
    assert max(json.loads((tmp_path / "recovery.json").read_text())["effect_rmse"].values()) < 0.1
    traits = json.loads((tmp_path / "traits.json").read_text())["traits"]
    assert traits[0]["high_end"] == "the subject further right" and traits[0]["confirmed"]
    report = (tmp_path / "report.html").read_text()
    assert (
        report.index("What the image adds")
        < report.index("The square moves")
        < report.index("The global shift")
    )
    moved = re.search(r"one unit of right changes the average prediction by \+([\d.]+)", report)
    assert float(moved[1]) == pytest.approx(2, rel=0.1)


@pytest.mark.slow
def test_two_pretraining_workers_agree_with_one_and_report_their_losses(on_head, tiny, tmp_path):
    settings = (
        "ray.workers=2",
        f"ray.tensorboard={tmp_path}/board",
        f"ray.mlflow=sqlite:///{tmp_path}/runs.db",
    )
    flags, events = [flag for each in settings for flag in ("--set", each)], tmp_path / "board"
    status, printed = on_head(
        "pretrain", "--images", tiny.table, "--preset", "tiny", *flags, "--out", tmp_path / "run"
    )
    assert status == 0 and "2 CPU workers" in printed, printed
    for weights in tiny.autoencoder.glob("*/*.safetensors"):
        one, two = load_file(weights), load_file(tmp_path / "run" / weights.relative_to(tiny.autoencoder))
        gap = np.mean(np.concatenate([np.abs(one[name] - two[name]).ravel() for name in one]))
        assert gap < 2e-3  # Adam turns rounding in the gradient's sum into 2e-4; another seed gives 6e-2

    last = json.loads((tmp_path / "run/history.json").read_text())["history"][-1]
    on_board, in_mlflow = scalars(events)["pretraining/diffusion"], mlflow_run(settings[2].partition("=")[2])
    assert list(on_board) == list(range(10, last["step"] + 1, 10))
    assert on_board[last["step"]] == pytest.approx(last["loss"]["diffusion"])
    assert (in_mlflow.info.run_name, in_mlflow.info.status) == ("run", "FINISHED")
    assert in_mlflow.data.metrics["pretraining/diffusion"] == pytest.approx(last["loss"]["diffusion"])


def test_a_search_stores_its_trials_and_two_fitting_workers_agree_with_one(on_head, naim, tiny, tmp_path):
    data = ("--table", tiny.table, "--target", "y", "--features", "x1,x2,x3", "--group", "owner")
    space = "tune.space={dropout: {low: 0, high: 0.5}, forbid: [[], [x1], [x2], [x1, x2]]}"
    command = ("tune", *data, "--set", space, "--set", "ray.fit_workers=2", "--out", tmp_path / "two")
    status, printed = on_head(*command, "--trials", "8")
    assert status == 0, printed
    trials = pd.read_csv(tmp_path / "two/trials.csv")
    assert trials.loc[0, ["dropout", "forbid"]].tolist() == [0, "()"] and trials["dropout"].nunique() == 8
    stopped = trials[trials["status"] == "stopped early"]
    assert len(stopped) and "()" not in set(stopped["forbid"]) and stopped["validation_loss"].isna().all()
    assert trials[trials["best"]]["forbid"].item() == "()"
    assert "The search" in (tmp_path / "two/report.html").read_text()
    assert "Joining" not in on_head(*command, "--trials", "8")[1]  # every stage is stored by now

    chosen = f"additive.dropout={trials[trials['best']]['dropout'].item()}"
    assert naim("train", *data, "--set", chosen, "--out", tmp_path / "one")[0] == 0
    x = np.random.default_rng(0).random((50, 3))
    np.testing.assert_allclose(
        *(store.load(tmp_path / run).linear_predictor(x, None) for run in ("one", "two")), atol=1e-4
    )


@pytest.mark.parametrize("request_", ["ray.gpus_per_worker=1", "ray.cpus_per_worker=3"])
def test_more_than_the_cluster_can_ever_have_is_refused(on_head, tiny, tmp_path, request_):
    status, printed = on_head(
        "pretrain",
        "--images",
        tiny.images,
        "--set",
        request_,
        "--set",
        "ray.wait_seconds=1",
        "--out",
        tmp_path,
    )
    assert status == 2 and "at most 2 CPUs and 0 GPUs" in printed
