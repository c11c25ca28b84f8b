"""Each fault strikes every stage of one search in turn; the result must equal that of an undisturbed run."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from benchmarks.service_rig import wait_for
from naim_ray.bundle import store
from naim_ray.cli import main
from naim_ray.data import synth
from naim_ray.data.images.decoding import to_png
from naim_ray.io import storage
from naim_ray.io.lease import BusyError, exclusive
from tests.support.processes import end, marked
from tests.support.ray import ray_head
from tests.support.s3 import s3_server

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

# For each stage: the worker's process title, and a file that shows the stage to be under way.
STAGES = {
    "pretraining": ("ray::RayTrainWorker", "autoencoder-*/checkpoints/**/*.json"),
    "encoding": ("ray::Map", "codes-*/part-*.parquet"),
    "tuning": ("ray::ImplicitFunc", "tune-*/*.json"),
    "fitting": ("ray::RayTrainWorker", "fit-*/checkpoints/*"),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    drawn, path = synth.sample("squares", "linear", 1600, 0), tmp_path_factory.mktemp("faults") / "t.parquet"
    pictures = [to_png(each) for each in synth.draw("squares", drawn.factors, 16)]
    drawn.table.assign(image=pictures).to_parquet(path, row_group_size=100)
    return path


def command(table, out, *flags):
    settings = (
        "autoencoder.preset=tiny",
        "autoencoder.steps=100",
        "autoencoder.checkpoint_every=50",
        "report.photos=false",
        "ray.fit_workers=1",
    )
    data = ["--table", str(table), "--target", "y", "--image", "image", "--out", str(out), "--trials", "3"]
    return ["naim", "tune", *data, *(flag for each in (*settings, *flags) for flag in ("--set", each))]


def start(flags, mark, environment=os.environ):
    with open(f"{mark}.log", "a") as log:
        return subprocess.Popen(
            flags,
            env={**environment, "MARK": str(mark)},
            stdout=log,
            stderr=log,
            start_new_session=True,
            # A shell's background jobs ignore Ctrl-C, and would hand that down.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def finish(process, mark):
    assert process.wait() == 0, Path(f"{mark}.log").read_text()


def predictions(out):
    model, drawn = store.load(out), synth.sample("squares", "linear", 100, 1)
    return model.linear_predictor(
        model.schema.encode(drawn.table), model.encoder.encode(synth.draw("squares", drawn.factors, 16))
    )


@pytest.fixture(scope="module")
def undisturbed(table):
    finish(start(command(table, table.parent / "run"), table.parent / "run"), table.parent / "run")
    return predictions(table.parent / "run")


def busy_worker(stage, run, driver, mark):
    """Waits until the stage has stored something and one of its workers is running."""
    title, pattern = STAGES[stage]

    def find():
        assert driver.poll() is None, (
            f"the run ended before {stage} could be disturbed:\n" + Path(f"{run}.log").read_text()
        )
        for process in marked(mark) if any((run / "work").glob(pattern)) else ():
            with contextlib.suppress(psutil.Error):
                if " ".join(process.cmdline()).startswith(title):
                    return process
        return None

    return wait_for(find, 600, every=0.02)


def test_a_worker_killed_in_each_stage_changes_nothing(table, undisturbed, tmp_path):
    driver = start(command(table, run := tmp_path / "run"), run)
    try:
        for stage in STAGES:
            busy_worker(stage, run, driver, run).kill()
        finish(driver, run)
    finally:
        end(driver)
    np.testing.assert_allclose(predictions(run), undisturbed, atol=1e-5)
    assert not marked(run)


def test_a_node_killed_in_each_stage_changes_nothing(table, undisturbed, tmp_path):
    run, on_node = tmp_path / "run", {"MARK": str(tmp_path / "node")}
    quick = {"RAY_health_check_period_ms": "1000", "RAY_health_check_initial_delay_ms": "1000"}
    with ray_head(cpus=0, environment=quick) as cluster:
        node = cluster.add_node(environment=on_node)
        driver = start(command(table, run), run, cluster.driver_environment)
        try:
            for stage in STAGES:
                busy_worker(stage, run, driver, on_node["MARK"])
                cluster.kill_node(node)
                node = cluster.add_node(environment=on_node)
            finish(driver, run)
        finally:
            end(driver)
    np.testing.assert_allclose(predictions(run), undisturbed, atol=1e-5)


def test_a_driver_killed_in_each_stage_or_interrupted_goes_on_and_leaves_no_process(
    table, undisturbed, tmp_path
):
    run, kept = tmp_path / "run", {}
    for stage in ("interrupt", *STAGES):
        driver = start(command(table, run), run)
        try:
            if stage == "interrupt":
                wait_for(lambda: any(run.glob("work/ray/*")), 600)
                os.killpg(driver.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
                assert driver.wait(60) == 130
            else:
                busy_worker(stage, run, driver, run)
                driver.kill()
            wait_for(lambda: not marked(run), 30, every=0.5)
        finally:
            end(driver)
        finished = (*run.glob("work/codes-*/*.parquet"), *run.glob("work/tune-*/*.json"))
        kept = {path: path.stat().st_mtime_ns for path in finished} | kept
    finish(start(command(table, run), run), run)
    np.testing.assert_allclose(predictions(run), undisturbed, atol=1e-5)
    assert kept and kept == {path: path.stat().st_mtime_ns for path in kept}  # no finished part was redone
    assert "Traceback" not in (tmp_path / "run.log").read_text()


def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(table, undisturbed, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1000k", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a small file system")
    try:
        assert start(command(table, disk / "run"), tmp_path / "run").wait() == 1
        printed = (tmp_path / "run.log").read_text()
        assert "the disk is full" in printed and "Traceback" not in printed and not marked(tmp_path / "run")
        subprocess.run(["mount", "-o", "remount,size=200m", disk], check=True)
        finish(start(command(table, disk / "run"), tmp_path / "run"), tmp_path / "run")
        np.testing.assert_allclose(predictions(disk / "run"), undisturbed, atol=1e-5)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_everything_runs_on_s3_with_nodes_that_share_no_folder(table, undisturbed, tmp_path):
    """The node has a mount namespace of its own, in which the test's folders are empty."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs tmpfs "{tmp_path.parent}" && exec "$@"', "sh"]
    with s3_server(tmp_path / "s3") as bucket, ray_head(cpus=0) as cluster:
        cluster.add_node(prefix=hide)
        storage.copy(table, remote := f"{bucket}/data/t.parquet")
        assert (
            start(command(remote, tmp_path / "local"), tmp_path / "local", cluster.driver_environment).wait()
            == 2
        )
        assert "nodes cannot see" in (tmp_path / "local.log").read_text()
        finish(
            start(command(remote, f"{bucket}/run"), tmp_path / "run", cluster.driver_environment),
            tmp_path / "run",
        )
        np.testing.assert_allclose(predictions(f"{bucket}/run"), undisturbed, atol=1e-5)

        drawn, model = synth.write("squares", "linear", 120, 16, 1, f"{bucket}/new"), f"{bucket}/run/model"
        labelled = drawn.table.assign(right=drawn.factors[:, 0] > 0.5).to_csv(index=False)
        storage.write_bytes(rows := f"{bucket}/new/labelled.csv", labelled.encode())
        assert main(["predict", model, "--table", rows, "--out", f"{bucket}/p.csv"]) == 0
        assert (
            np.std(pd.read_csv(storage.open_input(f"{bucket}/p.csv"))["prediction"] - drawn.table["y"]) < 0.15
        )
        assert (
            main(["directions", model, "--table", rows, "--attributes", "right", "--out", f"{bucket}/d.json"])
            == 0
        )
        audit = ["--directions", f"{bucket}/d.json", "--threshold", "0.2", "--out", f"{bucket}/audit"]
        assert main(["audit", model, "--table", rows, *audit]) == 3
        with exclusive(f"{bucket}/run"), pytest.raises(BusyError), exclusive(f"{bucket}/run"):
            pass
