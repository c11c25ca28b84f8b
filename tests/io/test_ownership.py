"""Inputs, edited files and other runs' records survive; and results change together or not at all."""

import errno
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from naim_ray import InputError, load
from naim_ray.bundle import store
from naim_ray.io import storage
from naim_ray.io.ownership.destination import Destination
from tests.support.s3 import s3_server
from tests.support.users_files import plant, snapshot, untouched

pytestmark = pytest.mark.long
TRAIN = ["train", "--table", "table.parquet", "--target", "y", "--out", "run", "--features"]


def results(folder):
    return {path: content for path, content in snapshot(Path(folder)).items() if "work" not in path.parts}


def test_a_table_under_a_results_name_is_kept(released, naim):
    pd.read_parquet("table.parquet")[["x1", "y"]].to_csv("trials.csv", index=False)
    before = Path("trials.csv").read_bytes()
    assert naim("train", "--table", "trials.csv", "--target", "y", "--out", ".")[0] == 0
    status, printed = naim("tune", "--table", "trials.csv", "--target", "y", "--out", ".")
    assert status == 2 and "trials.csv is an input" in printed
    assert Path("trials.csv").read_bytes() == before


def test_an_earlier_result_that_is_now_an_input_is_kept(released, naim):
    before = snapshot(released)
    frames = [f"out/interpolate/frames/00{index}.png" for index in (0, 1)]
    assert naim("interpolate", "out/train", *frames, "--out", "out/interpolate")[0] == 2
    [stage] = Path("out/demo/work").glob("autoencoder-*")
    shutil.move(stage, inside := Path("unfinished/ae/work") / stage.name)
    assert naim("pretrain", "--images", "photos", "--autoencoder", inside, "--out", "unfinished/ae")[0] == 2
    shutil.move(inside, stage)
    assert snapshot(released) == before


def test_directions_never_replace_a_labelled_photo(tiny, naim, tmp_path):
    shutil.copytree(tiny.images, tmp_path / "images")
    photo, table = tmp_path / "images/000003.png", shutil.copy(tiny.table, tmp_path)
    status, printed = naim("directions", tiny.model, "--table", table, "--attributes", "low", "--out", photo)
    assert status == 2 and "is the input" in printed and photo.read_bytes().startswith(b"\x89PNG")


def test_a_result_that_the_user_has_edited_is_theirs(released, naim):
    assert naim(*TRAIN, "x1")[0] == 0
    Path("run/report.html").write_text(Path("run/report.html").read_text() + "<p>My notes</p>")
    status, printed = naim(*TRAIN, "x2")
    assert status == 2 and "report.html is in the way" in printed
    pd.read_csv("out/synth/table.csv").assign(label=1).to_csv("out/synth/table.csv", index=False)
    assert naim("synth", "squares", "--rows", 2, "--out", "out/synth")[0] == 2
    Path("out/synth/table.csv").unlink()
    shutil.copy("out/synth/images/000000.png", "out/synth/images/000001.png")
    assert "000001.png is in the way" in naim("synth", "squares", "--rows", 2, "--out", "out/synth")[1]


@pytest.mark.parametrize(
    "command",
    [
        "explain out/train --out out/train",
        "explain out/table --out out/train",
        "evaluate out/table --table table.parquet --out out/train",
        "audit out/remedy --table table.parquet --directions out/directions.json --out out/train",
        "explain out/train --out out/audit",
        "train --table table.parquet --target y --features x1 --out out/audit",
    ],
)
def test_no_command_replaces_the_record_of_another_kind_of_run(released, naim, command):
    before = snapshot(released)
    assert naim(*command.split())[0] == 2 and snapshot(released) == before


def test_a_model_is_saved_over_a_model_alone(released):
    model = load("models/gamma-default")
    shutil.copytree("autoencoders/tiny", "runs/autoencoder")
    plant(
        released, ["models/gamma-paper/autoencoder/notes.txt", "own/additive.safetensors", "other/a.partial"]
    )
    before = snapshot(released)
    for folder in ("runs", "runs/autoencoder", "models/gamma-paper", "own", "other", "new.csv"):
        with pytest.raises(InputError):
            model.save(folder)
    assert snapshot(released) == before
    Path("latest").symlink_to("models/binary-paper")
    model.save("latest")
    assert Path("latest").is_symlink() and store.load("models/binary-paper").id == model.model_.id


@pytest.mark.parametrize("full_at", ["additive.safetensors", "metrics.json", "report.html", ".naim-ray.json"])
def test_a_disk_that_fills_during_a_rerun_leaves_the_earlier_results_whole(
    released, naim, monkeypatch, full_at
):
    assert naim(*TRAIN, "x1")[0] == 0
    before, open_output = results("run"), storage.open_output

    def filling(path):
        if storage.name(path) == full_at and "/work/" not in str(path):
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_output(path)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "open_output", filling)
        assert naim(*TRAIN, "x2,ward")[0] == 1
    assert results("run") == before
    assert naim(*TRAIN, "x2,ward")[0] == 0 and store.load("run").id in Path("run/report.html").read_text()


@pytest.mark.parametrize("moves", range(4))
def test_an_interruption_while_results_are_replaced_mixes_no_runs_and_a_rerun_goes_on(
    released, naim, monkeypatch, moves
):
    assert naim(*TRAIN, "x1")[0] == 0
    move, count = storage.move, iter(range(99))

    def interrupted(source, target):
        if next(count) == moves:
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "move", interrupted)
        assert naim(*TRAIN, "x2,ward")[0] == 130
    beside = [path for path in (Path("run/report.html"), Path("run/metrics.json")) if path.exists()]
    assert all(store.load("run").id in path.read_text() for path in beside) and store.load("run")
    assert naim(*TRAIN, "x2,ward")[0] == 0
    assert json.loads(Path("run/metrics.json").read_text())["model"] == store.load("run").id


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with (
        pytest.raises(InputError, match="in the way"),
        Destination(str(tmp_path), ["a.txt"]).staged() as staged,
    ):
        storage.write_bytes(storage.join(staged, "a.txt"), b"ours")
        planted = plant(tmp_path, ["a.txt"])
    assert untouched(planted) and len(list(tmp_path.iterdir())) == 1


def test_an_object_store_follows_the_same_rules(released, naim, tmp_path, monkeypatch):
    with s3_server(tmp_path / "s3") as bucket:
        command = [*TRAIN[:-2], f"{bucket}/run", "--features"]
        storage.copy("out/tune", f"{bucket}/run")
        storage.write_bytes(notes := f"{bucket}/run/work/notes.txt", b"mine")
        assert naim(*command, "x1")[0] == 0 and not storage.exists(f"{bucket}/run/trials.csv")
        move = storage.move

        def cut_short(source, target):
            if target.endswith("model/manifest.json"):
                raise KeyboardInterrupt
            move(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(storage, "move", cut_short)
            assert naim(*command, "x2")[0] == 130
        assert naim(*command, "x2")[0] == 0 and storage.read_bytes(notes) == b"mine"
        assert store.load(f"{bucket}/run").id.encode() in storage.read_bytes(f"{bucket}/run/report.html")
        assert (
            naim("predict", f"{bucket}/run", "--table", "new.csv", "--out", f"{bucket}/run/model/p.csv")[0]
            == 2
        )
        storage.write_bytes(f"{bucket}/run/report.html", b"mine")
        assert naim(*command, "x1")[0] == 2
