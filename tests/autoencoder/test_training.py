import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

pytestmark = pytest.mark.long
WORKER = """
import sys
import numpy as np
import torch.distributed as dist
sys.modules["ray"] = None
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.pretraining.loop import pretrain

rank, folder, recipe = sys.argv[1:]
dist.init_process_group("gloo", f"file://{folder}/group", rank=int(rank), world_size=2)

class Counted(ImageArray):
    def take(self, indices):
        sys.stdout.write(f"{len(indices)} ")
        return super().take(indices)

pretrain(Counted(np.load(f"{folder}/pictures.npy")), Recipe.model_validate_json(recipe), f"{folder}/out")
dist.destroy_process_group()
"""


@pytest.fixture(scope="module")
def stopped_at_8(squares, recipe, tmp_path_factory):
    def stop(done, total, note):
        if done == 8:
            raise KeyboardInterrupt

    out = tmp_path_factory.mktemp("stopped")
    with pytest.raises(KeyboardInterrupt):
        pretrain(ImageArray(squares), recipe, out, progress=stop)
    return out


@pytest.fixture
def stopped(stopped_at_8, tmp_path):
    return shutil.copytree(stopped_at_8, tmp_path / "out")


def history(folder):
    return json.loads((folder / "history.json").read_text())["history"]


def checksums(folder):
    listed = json.loads((folder / "manifest.json").read_text())["checksums"]
    return {name: value for name, value in listed.items() if name.endswith(".safetensors")}


def test_a_run_leaves_its_measures_and_sample_grids_outside_the_manifest(trained):
    assert [entry["step"] for entry in history(trained)] == [4, 8, 12]
    assert history(trained)[-1]["bend"] > 0
    assert Image.open(trained / "samples" / "step-00000012.png").size == (8 * 16, 4 * 16)
    listed = json.loads((trained / "manifest.json").read_text())["checksums"]
    assert {name.split("/")[0] for name in listed} == {"encoder.onnx", "encoder", "unet", "scheduler"}


def test_a_run_resumed_past_a_damaged_checkpoint_equals_an_unbroken_one(stopped, trained, squares, recipe):
    with pytest.raises(InputError, match="no finished autoencoder"):
        read_info(stopped)
    (stopped / "checkpoints" / "step-00000008" / "state.safetensors").write_bytes(b"torn")
    seen = []
    pretrain(ImageArray(squares), recipe, stopped, progress=lambda done, *_: seen.append(done))
    assert seen[0] == 4
    assert checksums(stopped) == checksums(trained)
    assert history(stopped) == history(trained)


def test_two_workers_share_the_batch_and_finish_one_workers_run_alike(stopped, trained, squares, recipe):
    shutil.rmtree(stopped / "checkpoints" / "step-00000008")
    np.save(stopped.parent / "pictures.npy", squares)
    settings = recipe.replace(micro_batch=3).model_dump_json()  # only the second worker has to accumulate
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, rank, stopped.parent, settings],
            env=environment | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        reads = [worker.communicate(timeout=600)[0].split() for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0]
    assert [each[1:] for each in reads] == [["3"] * 8, ["4"] * 8]
    assert history(stopped)[-1]["loss"] == pytest.approx(history(trained)[-1]["loss"], rel=1e-3)
    one, two = OnnxEncoder(trained).encode(squares), OnnxEncoder(stopped).encode(squares)
    np.testing.assert_allclose(two, one, atol=2e-3 * np.abs(one).max())


def test_another_runs_checkpoint_or_result_is_refused_and_kept(stopped, trained, squares, recipe):
    with pytest.raises(InputError, match="its seed is 0, and this run's is 1"):
        pretrain(ImageArray(squares), recipe.replace(seed=1), stopped)
    with pytest.raises(InputError, match="sample of pictures"):
        pretrain(ImageArray(squares[::-1]), recipe, stopped)
    assert len(list((stopped / "checkpoints").iterdir())) == 2
    before = (trained / "manifest.json").stat().st_mtime_ns
    with pytest.raises(InputError, match="already holds"):
        pretrain(ImageArray(squares), recipe.replace(seed=1), trained)
    pretrain(ImageArray(squares), recipe, trained)
    assert (trained / "manifest.json").stat().st_mtime_ns == before


def test_wrong_pictures_and_divergence_are_reported(squares, recipe, tmp_path):
    with pytest.raises(InputError, match="no pictures"):
        pretrain(ImageArray(squares[:0]), recipe, tmp_path)
    with pytest.raises(InputError, match=r"\[n, 16, 16, 3\]"):
        pretrain(ImageArray(squares[:, :8]), recipe, tmp_path)
    with pytest.raises(InputError, match="diverged"):
        pretrain(ImageArray(squares), recipe.replace(learning_rate=1e12), tmp_path)
    assert not list(tmp_path.iterdir())


def test_fine_tuning_starts_from_the_given_weights(trained, squares, tmp_path):
    config = AutoencoderConfig(steps=2, learning_rate=1e-5, seed=5)
    pretrain(
        ImageArray(squares[:1]),
        resolve(config, gpus=0, start_from=read_info(trained)),
        tmp_path,
        start_from=trained,
    )
    assert read_info(tmp_path).encoder_id != read_info(trained).encoder_id
    before, after = (OnnxEncoder(folder).encode(squares) for folder in (trained, tmp_path))
    np.testing.assert_allclose(after, before, atol=0.02 * np.abs(before).max())
    old, new = (
        each.decode(before[:2], each.fresh_noise(0)) for each in (Decoder(trained), Decoder(tmp_path))
    )
    assert np.abs(old.astype(int) - new).mean() < 8
