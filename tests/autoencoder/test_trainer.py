import subprocess
import sys

import numpy as np
import pytest
import torch

from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.pretraining import trainer
from naim_ray.autoencoder.pretraining.batches import ImageArray, batch_rows, read_batches
from naim_ray.autoencoder.pretraining.measures import measure
from naim_ray.autoencoder.pretraining.straightening import augment, encode_with_curvature
from naim_ray.autoencoder.sampling import sampler
from naim_ray.data import synth
from naim_ray.encoders.pixels import to_pictures, to_signal

pytestmark = pytest.mark.long
CPU = torch.device("cpu")


def fresh_trainer(recipe):
    torch.manual_seed(0)
    return trainer.Trainer(recipe, *build_networks(recipe), CPU)


@pytest.mark.parametrize("batch", [4, 25])
def test_each_epoch_shows_every_row_once(batch):
    rows = np.concatenate([batch_rows(10, batch, 0, step) for step in range(100 // batch)]).reshape(10, 10)
    assert (np.sort(rows) == np.arange(10)).all()
    assert len(np.unique(rows, axis=0)) == 10


def test_a_shift_moves_the_square_by_a_part_of_a_pixel():
    signal = to_signal(torch.from_numpy(synth.draw("squares", np.array([[0.0, 0.5]]), 32)))
    moved = to_pictures(augment(signal, torch.tensor([[0.1, -0.2, 0, 0, 0]]))).numpy()
    np.testing.assert_allclose(synth.square_centres(moved), [[0.1, 0.3]], atol=0.003)


def test_curvature_is_zero_for_a_straight_code_and_for_a_picture_that_does_not_change():
    signal, tint = torch.full((1, 3, 8, 8), 0.5), torch.tensor([[0, 0, 0.2, 0, 0]])
    curvatures = [
        float(encode_with_curvature(lambda x, p=power: x.mean(dim=(2, 3)) ** p, signal, augmentation)[1])
        for power, augmentation in ((1, tint), (2, tint), (2, tint.roll(-2)))
    ]
    assert curvatures == pytest.approx([0, 0.2, 0], abs=1e-5)


def test_accumulating_gradients_changes_only_rounding(recipe, squares):
    whole, split = fresh_trainer(recipe), fresh_trainer(recipe.replace(micro_batch=3))
    for step in range(4):
        batch = torch.from_numpy(squares[7 * step : 7 * step + 7])
        torch.testing.assert_close(split.step(batch), whole.step(batch), rtol=1e-3, atol=1e-5)


def test_training_makes_the_decoder_obey_a_code_that_moves_straight(recipe):
    recipe = recipe.replace(steps=300, batch=16, widths=(32,), learning_rate=5e-3)
    factors = np.random.default_rng(1).random((600, 2))
    pictures = synth.draw("squares", factors, 16)
    training, unseen = fresh_trainer(recipe), torch.from_numpy(pictures[-8:])
    before = measure(training.design, *training.averaged(), unseen, None)[0]
    for batch in read_batches(ImageArray(pictures[:-8]), None, recipe.batch, 0, range(recipe.steps), CPU):
        training.step(*batch)
    encoder, unet = training.averaged()
    after = measure(training.design, encoder, unet, unseen, None)[0]
    assert before["obedience"] < 0.05 < 0.8 < after["obedience"]
    assert after["bend"] < before["bend"] / 3

    ends, t = np.array([[0.1, 0.2], [0.9, 0.7]]), torch.linspace(0, 1, 5)[:, None]
    a, b = encoder(to_signal(torch.from_numpy(synth.draw("squares", ends, 16)))).detach()
    noise = torch.randn(1, 3, 16, 16).expand(5, -1, -1, -1)
    frames = sampler.Sampler(unet, training.design).decode(noise, a.lerp(b, t), 10)
    line = ends[0] + t.numpy() * (ends[1] - ends[0])
    np.testing.assert_allclose(synth.square_centres(to_pictures(frames).numpy()), line, atol=0.1)


@pytest.mark.parametrize(("design", "half"), [("sketch", torch.bfloat16), ("original", torch.float16)])
def test_half_precision_stays_close_to_full(recipe, squares, monkeypatch, awake, design, half):
    recipe = recipe.replace(design=design, patch=1 if design == "original" else 4, attention=(2, 8), batch=2)
    batch, results = torch.from_numpy(squares[:2]), []
    for precision in (None, half):
        for module in (trainer, sampler):
            monkeypatch.setattr(module, "half_precision", lambda *_, chosen=precision: chosen)
        training = fresh_trainer(recipe)
        unet = awake(training.objective).unet
        decoding = sampler.Sampler(unet, training.design)
        noise = decoding.invert(to_signal(batch), torch.ones(2, 8), 3)
        results.append((training.step(batch)[:2], noise))
    torch.testing.assert_close(results[1], results[0], rtol=0.05, atol=0.1)
    assert not torch.equal(results[1][1], results[0][1])


def test_half_precision_leaves_the_curvature_as_it_is(recipe, squares, monkeypatch):
    batch = torch.from_numpy(squares[:7])
    expected = fresh_trainer(recipe).step(batch)
    monkeypatch.setattr(trainer, "half_precision", lambda *_: torch.bfloat16)
    assert fresh_trainer(recipe).step(batch)[2] == expected[2]


def test_only_a_step_of_one_pass_on_one_worker_is_replayed_from_cuda_graphs(recipe):
    assert trainer.compile_mode(recipe, 1) == "reduce-overhead"
    assert trainer.compile_mode(recipe, 2) == "default"
    assert trainer.compile_mode(recipe.replace(micro_batch=recipe.batch - 1), 1) == "default"


def test_the_objective_compiles_to_one_graph_that_serves_every_step(recipe, squares):
    recipe, graphs = recipe.replace(attention=(2,)), []
    eager, compiled = fresh_trainer(recipe), fresh_trainer(recipe)
    compiled.objective.compile(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    for _ in range(3):
        batch = torch.from_numpy(squares[:7])
        torch.testing.assert_close(compiled.step(batch), eager.step(batch))
    assert len(graphs) == 1


def test_the_gpu_benchmarks_need_only_torch_and_diffusers(request):
    script = """
import sys
sys.modules.update(dict.fromkeys(["pydantic", "pyarrow", "pandas", "ray", "onnxruntime", "transformers"]))
import torch
from benchmarks import gpu, gpu_scaling
recipe, cpu = gpu.preset("tiny"), torch.device("cpu")
print(len(gpu.training_step(recipe, cpu)()), len(gpu.filmstrip(recipe, cpu, (2, 2), True)()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=request.config.rootpath)
    assert printed.split() == ["3", "10"]
