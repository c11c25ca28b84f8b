"""Every command and route that writes, pointed at a user's files. A new one fails here until it is listed."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.cli.flags import build_parser
from naim_ray.report import estimate_tables
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.http.routes import create_app
from tests.autoencoder.test_diffae import THEIR_NAMES, save_checkpoint
from tests.support.ray import ray_head
from tests.support.users_files import plant, snapshot, untouched

pytestmark = pytest.mark.long
TABULAR = "--table table.parquet --target y --features x1,x2"
PHOTOS = "--table new.csv --target y --image photo --set data.missing_images=drop"
ROWS = "out/train --table table.parquet"
DIRECTIONS = "--directions out/directions.json"
RUNNING = [".lock", "ray.log", "work/ray/notes.txt"]
TRAINING = [
    *RUNNING,
    "metrics.json",
    "report.html",
    "rows.parquet",
    "examples/notes.txt",
    "model/notes.txt",
    "model/autoencoder/notes.txt",
]
AUTOENCODER = [
    "manifest.json",
    "encoder.onnx",
    "encoder/config.json",
    "unet/config.json",
    "scheduler/notes.txt",
]
PATH = ["figure.png", "path.json", "frames/000.png", "frames/002.png"]
SAMPLE = ["table.csv", "truth.csv", "images/000001.png"]

# A command up to the flag for its folder, and the names in that folder which it needs for itself.
FOLDERS = {
    "synth": ("squares --rows 3 --size 8 --out", SAMPLE),
    "demo": (
        "--rows 200 --set autoencoder.preset=tiny --out",
        [
            *TRAINING,
            "directions.json",
            "recovery.json",
            "traits.json",
            "unusable_images.csv",
            *(f"data/{n}" for n in SAMPLE),
        ],
    ),
    "check": (f"{PHOTOS} --out", [*RUNNING, "check.json", "unusable_images.csv"]),
    "pretrain": (
        "--images photos --preset tiny --out",
        [
            *RUNNING,
            *AUTOENCODER,
            "history.json",
            "checkpoints/step-00000010/state.safetensors",
            "samples/step-00000010.png",
        ],
    ),
    "import-diffae": ("original.ckpt --out", AUTOENCODER),
    "train": (f"{TABULAR} --out", TRAINING),
    "tune": (f"{TABULAR} --trials 1 --out", [*TRAINING, "trials.csv"]),
    "evaluate": (f"{ROWS} --out", [*RUNNING, "metrics.json", "report.html"]),
    "explain": ("out/train --out", [*RUNNING, "effects.json", "report.html"]),
    "explain --photo": ("photos/0.png out/train --out", ["photo.json", "report.html"]),
    "traits": (f"{ROWS} --out", [*(set(TRAINING) - {"rows.parquet"}), "traits.json"]),
    "edit": (
        f"{ROWS} --flatten x1 --reason test --out",
        [*(set(TRAINING) - {"metrics.json", "rows.parquet"})],
    ),
    "estimate": (f"{TABULAR} --effects x1 --out", [*RUNNING, *estimate_tables.FILES]),
    "export": ("out/train --out", ["model.onnx", "terms.csv"]),
    "share": ("out/train --out", ["share.json", "report.html", "model/notes.txt"]),
    "interpolate": ("out/train photos/0.png photos/2.png --steps 3 --out", PATH),
    "manipulate": (f"out/train photos/0.png {DIRECTIONS} --attribute right --steps 3 --out", PATH),
    "audit": (
        f"{ROWS} {DIRECTIONS} --set audit.filmstrips=false --out",
        [*RUNNING, "audit.json", "report.html"],
    ),
    "remedy": (
        f"{ROWS} --attributes right --out",
        [*TRAINING, "remedy.json", "traits.json", "unusable_images.csv"],
    ),
    "serve": (
        "out/train --state",
        ["releases.json", "ray.log", "locks/runner/.lock", "locks/releases/.lock"],
    ),
}
FILES = {
    "predict": ("--table parts", ".parquet"),
    "encode": ("--table parts", ".parquet"),
    "directions": ("--table parts --attributes right", ".json"),
    "label": ("--table parts --words words.yaml --count 3", ".html"),
    "export": ("--set run.table=parts", ".onnx"),
}
WRITE_NOTHING = {"roll", "rollback", "contrast"}
WRITE_TO_THE_CACHE = {"cache"}
BYSTANDERS = [
    "work/photos/1.png", "work/download.partial", "work/.shared", "frames/003.png", "frames/notes.txt",
    "images/000900.png", "samples/mine.png", "models/mine/weights.bin", "directions/north.json", "jobs/todo.txt",
    "audits/2025.pdf", ".model.old/notes.txt", ".model.new/notes.txt", "big.iso.partial",
]  # fmt: skip
USERS_FILES = sorted({*BYSTANDERS, *(name for _, names in FOLDERS.values() for name in names)})
ON_RAY = ("demo", "pretrain", "tune", "remedy")

# The test in tests/serve that points each route which may write at a user's files; None if it writes nothing.
ROUTES = {
    "POST /v1/predict": None,
    "POST /v1/contrast": None,
    "POST /v1/explain": None,
    "POST /v1/compare": None,
    "POST /v1/interpolate": None,
    "POST /v1/manipulate": None,
    "POST /v1/charts": None,
    "POST /v1/links": None,
    "PUT /v1/model": "test_the_sweep_deletes_the_services_own_copies_and_nothing_else",
    "POST /v1/model/rollback": "test_the_sweep_deletes_the_services_own_copies_and_nothing_else",
    "POST /v1/jobs": "test_no_route_touches_the_users_files",
    "POST /v1/jobs/{id}/cancel": "test_no_route_touches_the_users_files",
    "DELETE /v1/jobs/{id}": "test_no_route_touches_the_users_files",
    "DELETE /v1/audits/{id}": "test_no_route_touches_the_users_files",
}


def save_original(file):
    """A small checkpoint in the layout of Preechakul et al."""
    sizes = {"size": 8, "frame_size": 8, "widths": (8, 16), "encoder_widths": (8, 16), "embed_width": 8}
    networks, weights = (
        build_networks(resolve(AutoencoderConfig(preset="original-64"), gpus=0).replace(**sizes)),
        {},
    )
    for prefix, network in zip(("encoder.", ""), networks, strict=True):
        for key, value in network.named_parameters():
            for ours, theirs in THEIR_NAMES.items():
                key = re.sub(ours, theirs, key)
            weights[prefix + key] = value.detach()
    save_checkpoint(file, weights, 8)


@pytest.fixture
def run(released, naim):
    save_original("original.ckpt")
    return lambda name, out: naim(*name.split(), *FOLDERS[name][0].split(), out)


def test_every_command_and_route_is_listed(request):
    [commands] = (action.choices for action in build_parser()._actions if action.choices)
    assert set(commands) == {
        *(name.split()[0] for name in FOLDERS),
        *FILES,
        *WRITE_NOTHING,
        *WRITE_TO_THE_CACHE,
    }
    paths = create_app(SimpleNamespace(config=ServeConfig(state="unused"))).openapi()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path] if method != "get"} == set(
        ROUTES
    )
    tests = "".join(path.read_text() for path in (request.config.rootpath / "tests/serve").glob("test_*.py"))
    assert all(f"def {name}(" in tests for name in ROUTES.values() if name)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_users_file_in_the_way_stops_a_command_before_it_writes_anything(run, tmp_path, name):
    for number, names in enumerate([USERS_FILES, *([each] for each in FOLDERS[name][1])]):
        planted = plant(folder := tmp_path / str(number), names)
        status, printed = run(name, folder)
        assert status == 2 and snapshot(folder) == planted, (names, printed)
        assert str(folder) in printed


def test_clearing_the_cache_deletes_its_codes_and_nothing_else(released, naim, tmp_path, monkeypatch):
    monkeypatch.setenv("NAIM_CACHE", str(cache := tmp_path / "cache"))
    planted = plant(cache, [*USERS_FILES, "codes.sqlite", "codes/mine.npy"])
    assert naim("predict", *ROWS.split(), "--out", "predictions.csv")[0] == 0 and snapshot(cache) != planted
    assert naim("cache", "--clear")[0] == 0 and snapshot(cache) == planted


def works_beside_the_users_files(run, folder, name):
    planted = plant(folder, set(USERS_FILES) - set(FOLDERS[name][1]))
    for _ in range(1 if name == "import-diffae" else 2):
        status, printed = run(name, folder)
        assert status == 0 and untouched(planted), printed


@pytest.mark.parametrize("name", [name for name in FOLDERS if name not in (*ON_RAY, "serve", "share")])
def test_a_command_works_twice_beside_a_users_other_files(run, tmp_path, name):
    works_beside_the_users_files(run, tmp_path / "folder", name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ON_RAY)
def test_a_command_on_ray_works_twice_beside_a_users_other_files(released, tmp_path, name):
    with ray_head() as cluster:

        def run(name, out):
            command = ["naim", name, *FOLDERS[name][0].split(), out]
            done = subprocess.run(command, env=cluster.driver_environment, capture_output=True, text=True)
            return done.returncode, done.stdout + done.stderr

        works_beside_the_users_files(run, tmp_path / "folder", name)


@pytest.mark.parametrize("name", FILES)
def test_a_single_file_is_replaced_unless_it_is_an_input_or_in_a_model_or_an_input_folder(
    released, naim, name, planted_reader
):
    (flags, suffix), parts = FILES[name], released / "parts"
    parts.mkdir()
    (released / "words.yaml").write_text("right: [on the right, on the left]")
    shutil.copy("table.parquet", parts / "part-0.parquet")
    shutil.copy("table.parquet", "linked.parquet")
    (parts / "part-1.parquet").symlink_to(released / "linked.parquet")
    (released / "alias").symlink_to(released / "out/train/model")
    (settings := released / f"settings{suffix}").write_text("data: {seed: 0}")
    command = [name, "out/train", "--config", settings, *flags.split(), "--out"]
    kept = plant(
        released, [f"own{suffix}", f".own{suffix}.work/notes.txt", f".own{suffix}.work/work/notes.txt"]
    )
    before = snapshot(released)
    for out in (
        "parts/part-0.parquet", f"parts/new{suffix}", "linked.parquet", settings, "out/train/model/manifest.json",
        f"alias/new{suffix}", f"models/gamma-paper/autoencoder/new{suffix}", "autoencoders/tiny/encoder.onnx",
    ):  # fmt: skip
        assert naim(*command, out)[0] == 2, out
    assert snapshot(released) == before
    assert naim(*command, f"own{suffix}")[0] == 0
    assert (released / f"own{suffix}").read_bytes() != kept.pop(released / f"own{suffix}") and untouched(kept)
