import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
ROOT = Path(__file__).parents[1]
TEST_TOOLS = (
    "pytest",
    "pytest-timeout",
    "hypothesis",
    "openpyxl",
    "polars",
    "playwright",
    "jsonschema",
    "scikit-image",
)
WITH_LOWEST = (
    "tests/data",
    "tests/io",
    "tests/encoders",
    "tests/export/test_export.py",
    "tests/report/test_charts.py",
    "tests/serve/test_predictions.py",
    "tests/distributed/test_tracking.py",
    "tests/test_released.py",
)


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_package_installs_from_a_wheel_and_from_git_and_runs_the_demo_there(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run("uv", "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
    run("uv", "venv", "--python", sys.executable, "env", cwd=tmp_path)
    install = (
        "uv",
        "pip",
        "install",
        "--python",
        "env/bin/python",
        "--constraint",
        ROOT / "requirements.lock",
    )
    run(*install, next(tmp_path.glob("*.whl")), cwd=tmp_path)
    run("env/bin/naim", "demo", "--rows", "600", "--set", "autoencoder.preset=tiny", cwd=tmp_path)
    assert json.loads((tmp_path / "runs/demo/metrics.json").read_text())["image_gain"]["low"] > 0.5

    run(*install, "--reinstall-package", "naim-ray", f"naim-ray @ git+file://{ROOT}", cwd=tmp_path)
    run("env/bin/naim", "demo", "--rows", "600", "--set", "autoencoder.preset=tiny", cwd=tmp_path)
    where = run("env/bin/python", "-c", "import naim_ray; print(naim_ray.__file__)", cwd=tmp_path)
    assert where.startswith(os.fspath(tmp_path))
    shutil.rmtree(tmp_path / "env")


def test_the_lowest_versions_that_the_package_allows_read_train_serve_and_export(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    run("uv", "venv", "--python", sys.executable, "env", cwd=tmp_path)
    install = ("uv", "pip", "install", "--python", python := tmp_path / "env/bin/python")
    run(*install, "--resolution", "lowest-direct", "--editable", ".[mlflow]", cwd=ROOT)
    (tmp_path / "lowest").write_text(
        run("uv", "pip", "freeze", "--exclude-editable", "--python", python, cwd=ROOT)
    )
    run(*install, "--constraint", tmp_path / "lowest", *TEST_TOOLS, cwd=ROOT)
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")
    run(
        python,
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path / "tests",
        *WITH_LOWEST,
        cwd=ROOT,
    )
    shutil.rmtree(tmp_path / "env")
