"""The decoder for a pretrained encoder, with its optimiser, its guidance and the steering of its strips."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from naim_ray.analysis.paths.routes import draw, manipulation
from naim_ray.analysis.paths.steering import Steering
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import promise_of, resolve
from naim_ray.autoencoder.pretraining import checkpoints
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.pretraining.muon import orthogonalised
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data import synth
from naim_ray.distributed import pretraining
from naim_ray.distributed.pretraining import as_begun
from naim_ray.encoders.config import DEFAULTS
from naim_ray.encoders.folder import read_info
from naim_ray.errors import InputError
from naim_ray.io import manifest

COLOURS = np.random.default_rng(0).random((200, 3))
PICTURES = synth.draw("colors", COLOURS, 36)


def small(imported, **changes):
    recipe = resolve(AutoencoderConfig(), gpus=0, start_from=read_info(imported))
    shapes = {"frame_size": 16, "widths": (16, 16), "embed_width": 32, "batch": 16, "learning_rate": 5e-3}
    return recipe.replace(**shapes | changes)


@pytest.fixture(scope="module")
def decoder(imported, tmp_path_factory):
    out = tmp_path_factory.mktemp("lean")
    pretrain(ImageArray(PICTURES[8:]), small(imported, steps=200), out, start_from=imported)
    return Decoder(out)


@pytest.mark.parametrize(
    ("gpus", "name"), [(0, "cpu-decoder-64"), (1, "gpu-decoder-64"), (8, "gpu-decoder-128")]
)
def test_a_pretrained_encoder_gets_it_on_any_hardware(imported, gpus, name):
    recipe = resolve(AutoencoderConfig(), gpus=gpus, start_from=read_info(imported))
    assert (recipe.name, recipe.design, recipe.size) == (name, "lean", 36)


@pytest.mark.parametrize(("has_bf16", "name"), [(True, "cpu-decoder-64"), (False, "cpu-decoder-64-quick")])
def test_a_cpu_without_bf16_gets_the_preset_that_says_when_it_ends(imported, monkeypatch, has_bf16, name):
    monkeypatch.setattr(pretraining, "cpu_has_bf16", lambda: has_bf16)
    cluster = SimpleNamespace(has_cuda=False, is_given=False)
    recipe = pretraining.recipe_for(AutoencoderConfig(), None, cluster, str(imported))
    assert recipe.name == name
    assert ("within two hours" in promise_of(recipe)) != has_bf16
    assert "within two hours" not in promise_of(recipe.replace(steps=50_000))


def test_it_is_refused_without_one(tmp_path):
    recipe = resolve(AutoencoderConfig(preset="cpu-decoder-64"), gpus=0)
    with pytest.raises(InputError, match="decoder for a pretrained encoder"):
        pretrain(ImageArray(PICTURES), recipe, tmp_path)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_evens_out_the_singular_values_and_keeps_the_directions(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalised(7 * matrix) @ right.T, torch.eye(8), atol=0.35, rtol=0)


def test_a_resumed_run_equals_an_unbroken_one_and_has_a_format_of_its_own(imported, tmp_path):
    def stop(done, total, note):
        if done == 4:
            raise KeyboardInterrupt

    images, recipe = ImageArray(PICTURES[:20]), small(imported, steps=8, checkpoint_every=4)
    with pytest.raises(KeyboardInterrupt):
        pretrain(images, recipe, tmp_path / "resumed", start_from=imported, progress=stop)
    for name in ("resumed", "whole"):
        pretrain(images, recipe, tmp_path / name, start_from=imported)
    resumed, whole = (manifest.peek_json(tmp_path / name / "manifest.json") for name in ("resumed", "whole"))
    assert resumed["checksums"] == whole["checksums"] and whole["format_version"] == 4
    assert resolve(AutoencoderConfig(), gpus=0, start_from=read_info(tmp_path / "whole")).widths == (16, 16)


def test_guidance_enlarges_a_move_and_leaves_the_photo_itself_alone(decoder):
    photo, (code,) = PICTURES[:1], decoder.encode(PICTURES[:1])
    route = manipulation(photo[0], code, decoder.encode(PICTURES[1:2])[0] - code, np.array([0, 0.4]), "")
    plain, guided = decoder.decode(route.codes, decoder.invert(photo, code[None])), draw(decoder, route)
    assert np.abs(guided[0].astype(int) - photo[0, 0, 0]).mean() < 4
    assert np.abs(guided[0].astype(int) - plain[0]).max() <= 1
    moved = [np.abs(frames[1].astype(int) - frames[0]).mean() for frames in (plain, guided)]
    assert moved[1] > 1.1 * moved[0]


@pytest.mark.parametrize("response", [0.4, 1.4])
@pytest.mark.parametrize("doses", [[-0.3, 0, 0.35, 0.7], [0, 0.5, 1], [-1, 0], [0, 0]])
def test_steering_makes_up_for_a_decoder_that_shows_too_little_or_too_much_and_drags_another_attribute(
    doses, response
):
    """The attribute is the brightness of the middle, and the other one that of the rim."""
    photo, middle = (
        np.full((36, 36, 3), 128, np.uint8),
        np.pad(np.ones((12, 12, 1)), [(12, 12), (12, 12), (0, 0)]),
    )

    def decode(moves):
        return (
            (photo + 30 * moves[:, 0, None, None, None] * response * (0.3 + 0.7 * middle))
            .round()
            .astype(np.uint8)
        )

    def encode(frames):
        return np.c_[frames[:, 18, 18, 0], frames[:, 2, 2, 0]] / 30

    frames = Steering(np.eye(2), 0).frames(photo, np.outer(doses, [1.0, 0]), decode, encode)
    shown, dragged = (encode(frames) - encode(photo[None])).T
    np.testing.assert_allclose(shown, 0.82 * np.array(doses), atol=0.07)
    assert np.abs(dragged).max() < 0.1 and (frames[doses.index(0)] == photo).all()


def test_an_unfinished_run_of_the_first_release_keeps_its_automatic_preset(imported, tmp_path):
    def stop(done, total, note):
        if done == 1:
            raise KeyboardInterrupt

    def preset():
        begun = checkpoints.newest_run(str(tmp_path))
        return as_begun(config, lambda each: each.items() <= begun.items(), str(imported), DEFAULTS)[0].preset

    config = AutoencoderConfig(batch=2, checkpoint_every=1)
    assert preset() == "auto"
    recipe = resolve(config.replace(preset="cpu-32"), gpus=0, start_from=read_info(imported))
    with pytest.raises(KeyboardInterrupt):
        pretrain(ImageArray(PICTURES[:2]), recipe, tmp_path, start_from=imported, progress=stop)
    assert preset() == "cpu-32"


@pytest.mark.slow
def test_a_run_that_began_under_another_automatic_preset_is_still_that_run(imported, naim, tmp_path):
    synth.write("colors", "linear", 12, 36, 0, str(tmp_path / "data"))
    command = [
        "pretrain",
        "--images",
        tmp_path / "data/images",
        "--autoencoder",
        imported,
        "--out",
        tmp_path / "ae",
    ]
    command += ["--set", "autoencoder.steps=2"]
    status, printed = naim(*command, "--preset", "cpu-32")
    assert status == 0 and "Encoding images" in printed, printed
    assert naim(*command)[0] == 0 and read_info(tmp_path / "ae").frame_size == 32
