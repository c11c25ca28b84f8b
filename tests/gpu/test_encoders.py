"""The published encoders on a GPU, against the CPU."""

import json
from pathlib import Path

import numpy as np
import pytest

from naim_ray.encoders.config import DEFAULTS
from naim_ray.encoders.half import in_half_precision
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.workflows.reading_photos import reader_settings

SETTINGS = {"dinov2-small": DEFAULTS, "siglip-base": reader_settings("siglip-base", "whole")}


@pytest.fixture(scope="module", params=SETTINGS)
def encoder(request):
    return OnnxEncoder(autoencoder_folder(request.param, settings=SETTINGS[request.param]), provider="cuda")


def pictures_for(encoder):
    blotches = np.random.default_rng(0).integers(0, 256, (32, 8, 8, 3), np.uint8)
    return blotches.repeat(encoder.info.size // 8, axis=1).repeat(encoder.info.size // 8, axis=2)


def test_only_the_arithmetic_of_shapes_runs_on_the_cpu(encoder, tmp_path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    graph = in_half_precision(f"{encoder.folder}/encoder.onnx")
    session = onnxruntime.InferenceSession(graph, options, providers=["CUDAExecutionProvider"])
    session.run(None, {"pictures": pictures_for(encoder)})
    steps = [
        e["args"] for e in json.loads(Path(session.end_profiling()).read_text()) if "provider" in e["args"]
    ]
    on_cpu = [each for each in steps if each["provider"] != "CUDAExecutionProvider"]
    assert len(on_cpu) < len(steps)
    assert not [e["op_name"] for e in on_cpu if any("int64" not in out for out in e["output_type_shape"])]


def test_the_codes_are_the_cpus_whatever_the_batch(encoder):
    pictures, measured = pictures_for(encoder), len(encoder.info.measurements)
    wanted = OnnxEncoder(encoder.folder, provider="cpu").encode(pictures)
    for count in (1, 7, len(pictures)):
        gaps = encoder.encode(pictures[:count]) - wanted[:count]
        assert np.abs(gaps[:, :measured]).max(initial=0) < 1e-2
        assert np.sqrt(np.mean(gaps**2) / wanted.var(axis=0).mean()) < 0.25
