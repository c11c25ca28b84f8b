import subprocess
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.long
PROGRAM = """
import os, pathlib, signal, sys
from naim_ray.additive.config import AdditiveConfig
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset
from naim_ray.distributed.cluster import Cluster, RayConfig
from naim_ray.distributed.tuning import search
from naim_ray.fitting.stored import Fit
from naim_ray.workflows.config import TuneConfig
from naim_ray.workflows.fits import fit_for

table, work = sys.argv[1:]

class KilledOnce(Fit):
    def __call__(self, **options):
        if not self.config.dropout and not (mark := pathlib.Path(work, "killed")).exists():
            mark.write_text(" ".join(map(str, pathlib.Path(work).rglob("*.pkl"))))
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(**options)

reading = DataConfig(target="y", features=("x1", "x2"))
dataset, config = prepare(read_table(table, reading), AdditiveConfig())
fit = KilledOnce(**vars(fit_for(split_dataset(dataset, work), config)))
tune = TuneConfig(trials=2, early_stopping=False, space={"dropout": {"low": 0, "high": 0.4}})
with Cluster(RayConfig(), work) as cluster:
    search(fit, tune, cluster)[1].to_csv(f"{work}/trials.csv")
"""


def test_a_trial_whose_worker_is_killed_runs_again_under_its_own_number(head, tiny, tmp_path):
    command = [sys.executable, "-c", PROGRAM, tiny.table, tmp_path]
    done = subprocess.run(command, env=head.driver_environment, capture_output=True, text=True)
    assert done.returncode == 0 and (tmp_path / "killed").exists(), done.stderr
    assert not (tmp_path / "killed").read_text(), "Tune's pickles must not lie in the work folder"
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert list(trials["dropout"] > 0) == [False, True] and set(trials["status"]) == {"finished"}


@pytest.mark.slow
def test_the_default_search_tries_the_plain_fit_and_only_settings_that_the_model_has(on_head, tiny, tmp_path):
    data = ("--table", tiny.table, "--target", "y", "--image", "image", "--autoencoder", tiny.autoencoder)
    flags = ("--set", "additive.network_width=16", "--set", "traits.enabled=false", "--trials", "3")
    status, printed = on_head("tune", *data, *flags, "--out", tmp_path)
    assert status == 0 and "Pre-set" not in printed, printed
    settings = pd.read_csv(tmp_path / "trials.csv").set_index("trial").loc[:, :"validation_loss"].iloc[:, :-1]
    assert list(settings) == ["dropout", "feature_dropout", "network_decay", "network_spread"]
    assert settings.isna().sum(axis=1).tolist() == [0, 4, 0]
    assert "The best of 3 trials had the default settings" in (tmp_path / "report.html").read_text()
