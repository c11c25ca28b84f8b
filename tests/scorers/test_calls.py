"""Calls are paid for once, whatever fails."""

import json
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.service_rig import wait_for
from naim_ray.errors import InputError
from tests.support.boxes import audit, brightness, write_photos
from tests.support.processes import end
from tests.support.ray import ray_head

BOX = """
import os, time, zlib
import numpy as np
from weights import SLOPE

def score(images, rows):
    with open(os.path.join(os.path.dirname(__file__), "calls.log"), "a") as log:
        log.write("".join(f"{zlib.crc32(image.tobytes())} {os.getpid()}\\n" for image in images))
    time.sleep(PAUSE)
    return [SLOPE * np.mean(image) / 100 for image in images]
"""


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 160)


@pytest.fixture
def command(photos, tmp_path):
    photos.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "box.py").write_text(BOX + "PAUSE = 0.1")
    (tmp_path / "weights.py").write_text("SLOPE = 1")
    flags = ["--scorer", f"{tmp_path}/box.py:score", "--table", tmp_path / "t.csv", "--out", tmp_path / "out"]
    return ["audit", *map(str, flags), "--edits=brightness", "--threshold=0.1", "--set=traits.enabled=false"]


def calls(folder):
    log = folder / "calls.log"
    return Counter(line.split()[0] for line in log.read_text().splitlines()) if log.exists() else Counter()


def effect(folder):
    return json.loads((folder / "out" / "audit.json").read_text())["edits"]["brightness"]["effect"]


def test_a_second_run_asks_nothing_unless_the_model_has_changed(naim, command, tmp_path):
    assert naim(*command)[0] == 3 and set(calls(tmp_path).values()) == {1} and len(calls(tmp_path)) == 320
    first, (status, printed) = effect(tmp_path), naim(*command, "--threshold=1")
    assert status == 0 and calls(tmp_path).total() == 320 and "320 answers were taken" in printed
    (tmp_path / "weights.py").write_text("SLOPE = -2.0")
    assert "The model has changed" in naim(*command)[1] and effect(tmp_path) == pytest.approx(-2 * first)


@pytest.mark.long
def test_a_killed_audit_resumes_and_pays_again_only_for_its_last_batch(naim, command, tmp_path):
    command += ["--set=scorer.batch=8", "--set=scorer.version=v7"]
    process = subprocess.Popen([sys.executable, "-m", "naim_ray.cli", *command], stderr=subprocess.DEVNULL)
    wait_for(lambda: calls(tmp_path).total() >= 100)
    end(process)
    assert calls(tmp_path).total() < 320 and naim(*command)[0] == 3
    assert len(calls(tmp_path)) == 320 and calls(tmp_path).total() <= 328


@pytest.mark.long
def test_calls_run_on_rays_workers(command, tmp_path):
    with ray_head() as cluster:
        process = subprocess.Popen(["naim", *command], env=cluster.driver_environment)
        assert process.wait() == 3
    assert (
        set(calls(tmp_path).values()) == {1}
        and f" {process.pid}\n" not in (tmp_path / "calls.log").read_text()
    )
    assert effect(tmp_path) == pytest.approx(0.3, rel=0.05)


@pytest.mark.parametrize(("every", "verdict"), [(40, "pass"), (4, "inconclusive")])
def test_a_photo_that_makes_the_model_raise_fails_alone(photos, every, verdict):
    def fragile(images, rows):
        if (rows["id"] % every == 1).any():
            raise KeyError("no face")
        return brightness(images)

    found = audit(fragile, photos, edits="mirror", threshold=0.1)
    assert (found.verdict, found.record["scores"]["failed"]) == (verdict, len(photos) // every)
    assert "KeyError" in found.record["calls"]["failed_calls"]


def test_a_call_that_hangs_is_tried_again(photos):
    pauses = iter([5])

    def slow_once(images, rows):
        time.sleep(next(pauses, 0))
        return brightness(images)

    record = audit(slow_once, photos, calls={"timeout": 1}).record
    assert record["scores"]["failed"] == 0 and record["calls"]["failed_calls"] == {"TimeoutError": 1}


def test_a_model_that_goes_down_is_not_called_for_every_row(photos):
    tries = []

    def fading(images, rows):
        tries.append(len(images))
        if len(tries) > 2:
            raise ConnectionError
        return brightness(images)

    many = pd.concat([photos] * 4).assign(id=range(640))
    found = audit(fading, many, edits="blur", threshold=1, calls={"batch": 4, "retries": 0, "workers": 1})
    assert found.verdict == "inconclusive" and len(tries) < 20


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (lambda images, rows: [[1, 2]] * len(images), r"has the shape \[1, 2\]"),
        (lambda images, rows: ["high"] * len(images), "no list of numbers"),
        (lambda images, rows: sys.exit(0), "it exited"),
        (lambda images: 0, "TypeError"),
    ],
)
def test_a_model_that_cannot_work_is_refused_after_one_batch(photos, box, message):
    with pytest.raises(InputError, match=message):
        audit(box, photos)


def test_a_function_gets_a_files_cells_as_numbers_and_may_change_its_photos(naim, command, tmp_path):
    (tmp_path / "box.py").write_text(
        "def score(images, rows):\n"
        "    assert rows['id'].dtype.kind == 'i' and list(rows.index) == list(range(len(images)))\n"
        "    for image in images:\n"
        "        image.paste(0, (0, 0, *image.size))\n"
        "    return rows['id'] * 2 + (rows['shop'] == 'a')\n"
    )
    assert naim(*command)[0] == 0


def test_an_error_shows_no_credential(photos, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "k-12345678")

    def leaky(images, rows):
        raise ValueError("k-12345678 was refused at https://ann:pw@vendor.example/v1?key=abc")

    with pytest.raises(InputError) as raised:
        audit(leaky, photos)
    assert str(raised.value).endswith("$VENDOR_API_KEY was refused at https://vendor.example/v1.")


def test_photos_are_handed_over_and_their_scores_read_back(naim, command, tmp_path):
    command[1:3] = ["--handover", str(folder := tmp_path / "vendor")]
    assert naim(*command)[0] == 4 and not (tmp_path / "out" / "audit.json").exists()
    status, printed = naim(*command)
    assert status == 2 and "has no scores yet" in printed
    table = pd.read_csv(folder / "scores.csv")
    assert list(table) == ["photo", "score"] and len(table) == len(list((folder / "photos").iterdir()))
    table["score"] = brightness(Image.open(folder / name) for name in table["photo"])
    saved = table.sample(frac=1, random_state=0).assign(
        photo=table["photo"].str.replace("/", "\\"), note="ok"
    )
    saved.to_csv(folder / "scores.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    assert naim(*command)[0] == 3 and effect(tmp_path) == pytest.approx(0.3, rel=0.05)
    status, printed = naim(*command, "--edits=blur")
    assert status == 2 and "are not those of this audit" in printed
    table.assign(score=np.random.default_rng(0).normal(0, 0.08, len(table))).to_csv(folder / "scores.csv")
    assert naim(*command)[0] == 0
