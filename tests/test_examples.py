import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naim_ray.config import load_config
from naim_ray.data import synth
from naim_ray.data.images.decoding import to_png
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import prepare

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize("name", ["houses-dinov2", "houses-diffusion"])
def test_the_houses_configs_fit_the_houses_table(shared, name):
    config = load_config(str(EXAMPLES / f"{name}.yaml"))
    dataset, _ = prepare(read_table(shared / "data/houses/table.csv", config.data), config.additive)
    assert [column.name for column in dataset.schema.columns] == ["bed", "bath", "sqft", "city"]


@pytest.mark.slow
@pytest.mark.parametrize("program", [EXAMPLES / "airbnb.py", Path(__file__).parent / "stored/v2/airbnb.py"])
def test_the_case_study_finds_no_gain_in_pictures_that_hosts_drew_at_random(shared, tiny, tmp_path, program):
    listings = shared / "data/airbnb/listings.csv.gz"
    hosts = pd.read_csv(listings)["host_id"].unique()[:-20]  # some hosts have no picture
    (tmp_path / "pictures").mkdir()
    for host, picture in zip(
        hosts, synth.draw("squares", np.random.default_rng(0).random((len(hosts), 2)), 16), strict=True
    ):
        (tmp_path / "pictures" / f"{host}.png").write_bytes(to_png(picture))
    flags = [
        "--labels",
        tiny.table,
        "--attributes",
        "right,low",
        "--ebm-bags",
        1,
        f"--set=run.autoencoder={tiny.autoencoder}",
    ]
    runpy.run_path(str(program))["main"](
        [str(flag) for flag in (listings, tmp_path / "pictures", "--out", tmp_path / "run", *flags)]
    )
    r2 = pd.read_csv(tmp_path / "run/table3.csv").set_index("model")["r2"]
    assert r2.min() > 0.3 and abs(r2["NAIM"] - r2["NAM"]) < 0.02
    assert json.loads((tmp_path / "run/metrics.json").read_text())["image_gain"]["low"] <= 0
    assert (tmp_path / "run/figure10.png").stat().st_size > 10_000
