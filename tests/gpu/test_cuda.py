"""The autoencoder's GPU paths, without Ray, against the plain ones."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks.gpu import graph_memory
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.designs.registry import design_named
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining import trainer
from naim_ray.autoencoder.pretraining.batches import ImageArray, batch_rows, read_batches
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.autoencoder.sampling.sampler import GRAPHS, Sampler
from naim_ray.data import synth
from naim_ray.encoders.runtime import OnnxEncoder

GPU = torch.device("cuda")
SQUARES = synth.draw("squares", np.random.default_rng(0).random((200, 2)), 16)


def tiny_recipe(**changes):
    return resolve(AutoencoderConfig(preset="tiny"), gpus=1).replace(**changes)


def fresh_trainer(recipe, device=GPU):
    torch.manual_seed(0)
    return trainer.Trainer(recipe, *build_networks(recipe), device)


def losses(training, steps):
    batches = read_batches(ImageArray(SQUARES), None, training.recipe.batch, 0, steps, training.device)
    return torch.stack([training.step(*batch) for batch in batches]).cpu()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    pretrain(ImageArray(SQUARES), tiny_recipe(steps=100, checkpoint_every=100), out, device=GPU)
    return out


def test_pinned_batches_arrive_whole_while_the_gpu_lags():
    torch.cuda._sleep(10**9)  # the copies queue up behind this, while their buffers are let go
    batches = [each for each, _ in read_batches(ImageArray(SQUARES), None, 8, 0, range(40), GPU)]
    for step, batch in enumerate(batches):
        np.testing.assert_array_equal(batch.cpu(), SQUARES[batch_rows(len(SQUARES), 8, 0, step)])


def test_compiled_half_precision_learns_as_eager_full_precision_does(monkeypatch):
    recipe = tiny_recipe(attention=(2,), straightening=0.0)
    compiled = recipe.replace(compile=True)
    first, resumed = fresh_trainer(compiled), fresh_trainer(compiled)
    start = losses(first, range(6))
    resumed.restore(first.state(), 6)  # its weights lie elsewhere than those of the recorded graphs
    found = torch.cat([start, losses(resumed, range(6, 12))])
    monkeypatch.setattr(trainer, "half_precision", lambda *_: None)
    torch.testing.assert_close(found, losses(fresh_trainer(recipe), range(12)), rtol=0.05, atol=0.01)


@pytest.mark.parametrize("design", ["sketch", "original"])
def test_a_gpus_state_resumes_on_a_gpu_and_on_a_cpu(design):
    recipe = tiny_recipe(design=design, patch=1 if design == "original" else 4, straightening=0.0)
    first, second, on_cpu = (fresh_trainer(recipe, device) for device in (GPU, GPU, torch.device("cpu")))
    losses(first, range(5))
    for each in (second, on_cpu):
        each.restore(first.state(), 5)
    torch.testing.assert_close(
        losses(second, range(5, 10)), losses(first, range(5, 10)), rtol=0.01, atol=1e-3
    )
    assert losses(on_cpu, range(5, 7)).isfinite().all()


_WORKER = """
import sys, numpy as np, torch, torch.distributed as dist
from naim_ray.autoencoder.pretraining.batches import ImageArray, read_batches
from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.pretraining.trainer import Trainer
rank, folder, recipe = int(sys.argv[1]), sys.argv[2], Recipe.model_validate_json(sys.argv[3])
gpus = torch.cuda.device_count()
torch.cuda.set_device(device := torch.device("cuda", rank % gpus))
dist.init_process_group("nccl" if gpus > 1 else "gloo", f"file://{folder}/group", rank=rank, world_size=2)
torch.manual_seed(0)
training = Trainer(recipe, *build_networks(recipe), device)
batches = read_batches(ImageArray(np.load(f"{folder}/pictures.npy")), None, recipe.batch, 0, range(10), device)
torch.save(torch.stack([training.step(*batch) for batch in batches]).cpu(), f"{folder}/losses-{rank}")
dist.destroy_process_group()
"""


def test_two_compiled_workers_learn_as_one_does(tmp_path):
    """NCCL refuses two workers on one card, so with a single GPU they meet through gloo."""
    recipe = tiny_recipe(micro_batch=2, straightening=0.0)
    np.save(tmp_path / "pictures.npy", SQUARES)
    given = [tmp_path, recipe.replace(compile=True).model_dump_json()]
    workers = [subprocess.Popen([sys.executable, "-c", _WORKER, rank, *given]) for rank in "01"]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    expected = losses(fresh_trainer(recipe), range(10))
    torch.testing.assert_close(torch.load(tmp_path / "losses-0"), expected, rtol=0.05, atol=0.01)


@pytest.mark.parametrize("design", ["sketch", "original"])
def test_graphs_replay_what_eager_computes_in_any_order(design):
    torch.manual_seed(0)
    unet = build_networks(
        tiny_recipe(design=design, patch=1 if design == "original" else 4, attention=(2, 8))
    )[1]
    for parameter in unet.parameters():  # layers that start at zero would hide all before them
        parameter.data += 0.05 * torch.randn(parameter.shape)
    unet.to(GPU, memory_format=torch.channels_last).eval()
    graphed, eager = (Sampler(unet, design_named(design), graphs=graphs) for graphs in (True, False))
    results = []
    for count in [3, 1, 3, 2, 1, *range(1, GRAPHS + 1), 3, 1]:  # replays, then more graphs than are kept
        x, codes = torch.randn(count, 3, 16, 16, device=GPU), torch.randn(count, 8, device=GPU)
        results.append([each.decode(x, codes, 4) for each in (graphed, eager)])
        results.append([each.invert(x, codes, 4) for each in (graphed, eager)])
    graphed.second_order = eager.second_order = not eager.second_order
    results.append([each.decode(x, codes, 4) for each in (graphed, eager)])
    for found, expected in results:
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


def test_all_the_graphs_hold_little_more_memory_than_one():
    one, every = map(float, graph_memory("gpu-64", GPU)[1:])
    assert every < 2.5 * one


def test_a_gpu_decodes_as_the_cpu_does(trained):
    gpu, cpu = Decoder(trained), Decoder(trained, device="cpu")
    assert gpu.device.type == "cuda"
    codes = OnnxEncoder(trained).encode(SQUARES[:4])
    found, expected = (each.decode(codes, each.fresh_noise(0)) for each in (gpu, cpu))
    assert np.abs(found.astype(int) - expected).mean() < 1
    again = gpu.decode(codes, gpu.invert(SQUARES[:4], codes))
    assert np.abs(again.astype(int) - SQUARES[:4]).mean() < 1


def test_onnx_gives_the_cpus_codes_on_cuda_whatever_the_batch(trained, capfd):
    expected, gpu = OnnxEncoder(trained, provider="cpu").encode(SQUARES), OnnxEncoder(trained)
    assert gpu.provider == "cuda"
    assert not capfd.readouterr().err
    tolerance = 1e-3 * np.sqrt(expected.var(axis=0).mean())
    for count in (1, 7, len(SQUARES)):
        np.testing.assert_allclose(gpu.encode(SQUARES[:count]), expected[:count], atol=tolerance)


def test_a_frozen_encoder_gains_a_decoder_on_a_gpu(tmp_path):
    from transformers import Dinov2Config, Dinov2Model

    from naim_ray.encoders.folder import read_info
    from naim_ray.encoders.pretrained import import_pretrained

    torch.manual_seed(0)
    shapes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
    Dinov2Model(Dinov2Config(image_size=64, initializer_range=0.2, **shapes)).save_pretrained(
        tmp_path / "hub"
    )
    import_pretrained(tmp_path / "hub", start := tmp_path / "encoder")
    pictures = synth.draw("colors", np.random.default_rng(0).random((40, 3)), 36)
    config = AutoencoderConfig(preset="tiny", steps=150, checkpoint_every=150)
    recipe = resolve(config, gpus=1, start_from=read_info(start))
    pretrain(ImageArray(pictures), recipe, tmp_path / "out", start_from=start, device=GPU)
    decoder = Decoder(tmp_path / "out")
    frames = decoder.decode(OnnxEncoder(start).encode(pictures), decoder.fresh_noise(0))
    assert np.corrcoef(frames.mean(axis=(1, 2)).ravel(), pictures.mean(axis=(1, 2)).ravel())[0, 1] > 0.8
