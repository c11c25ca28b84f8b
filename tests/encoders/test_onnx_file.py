from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from naim_ray.encoders.config import IMAGENET_MEAN, IMAGENET_STD, EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder, check_autoencoder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

PICTURES = np.random.default_rng(0).integers(0, 256, (5, 8, 8, 3), np.uint8)
PIXELS = (PICTURES / 255 - IMAGENET_MEAN) / IMAGENET_STD
FLATTEN = [("Flatten", "x", "y", {})]


def encoder_of(file, **settings):
    return OnnxEncoder(autoencoder_folder(file, settings=EncoderConfig(**{"measurements": False} | settings)))


@pytest.mark.parametrize("batch", ["n", 1])
def test_a_file_gets_pictures_as_it_wants_them(save_onnx, batch):
    file = save_onnx(FLATTEN, (batch, 3, 8, 8))
    usual, plain = encoder_of(file), encoder_of(file, mean=(0, 0, 0), std=(1, 1, 1))
    np.testing.assert_allclose(usual.encode(PICTURES), PIXELS.transpose(0, 3, 1, 2).reshape(5, -1), atol=1e-5)
    np.testing.assert_allclose(plain.encode(PICTURES)[:, 0], PICTURES[:, 0, 0, 0] / 255, atol=1e-6)
    assert usual.info.encoder_id != plain.info.encoder_id


@pytest.mark.parametrize(
    ("shape", "node", "rank"),
    [
        (("n", 3, "h", "w"), ("Identity", "x", "y", {}), 4),
        (("n", 8, 8, 3), ("Identity", "x", "y", {}), 4),
        (("n", 8, 8, 3), ("Reshape", "x tokens", "y", {}), 3),
        (("n", 3, 8, 8), ("Transpose", "x", "y", {"perm": [0, 2, 3, 1]}), 4),
        (("n", 8, 8, 3), ("Transpose", "x", "y", {"perm": [0, 3, 1, 2]}), 4),
        (("n", 3, 8, 8), ("Reshape", "x places", "y", {}), 3),
    ],
)
def test_maps_and_tokens_are_averaged(save_onnx, shape, node, rank):
    file = save_onnx([node], shape, weights={"tokens": [-1, 64, 3], "places": [-1, 3, 64]}, rank=rank)
    codes = encoder_of(file, resolution=8).encode(PICTURES)
    np.testing.assert_allclose(codes, PIXELS.mean(axis=(1, 2)), atol=1e-5)


def test_a_code_does_not_depend_on_its_batch_even_if_the_files_would(save_onnx):
    nodes = [("ReduceMax", "x", "top", {}), ("Div", "x top", "scaled", {}), ("Flatten", "scaled", "y", {})]
    encoder, pictures = encoder_of(save_onnx(nodes)), np.stack([PICTURES[0] // 2, PICTURES[1]])
    np.testing.assert_array_equal(encoder.encode(pictures)[:1], encoder.encode(pictures[:1]))


def test_weights_in_a_second_file_count_for_the_id(save_onnx, tmp_path):
    def id_with(value):
        nodes = [("Flatten", "x", "pictures", {}), ("MatMul", "pictures w", "y", {})]
        weights = {"w": np.full((192, 4), value, np.float32)}
        file = save_onnx(nodes, weights=weights, save_as_external_data=True, location="weights")
        encoder_id = encoder_of(file).info.encoder_id
        (tmp_path / "weights").unlink()
        with pytest.raises(InputError, match="no whole ONNX model"):
            check_autoencoder(file)
        return encoder_id

    assert id_with(1) == id_with(1) != id_with(2)


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        (("n", 10), {}, "must have one input"),
        ((4, 3, 8, 8), {}, "free or 1"),
        (("n", 3, "h", "w"), {}, "encoder.resolution"),
        (("n", 3, 8, 16), {}, "square"),
        (("n", 1, 8, 8), {}, "must have one input"),
        (("n", 3, 8, 8), {"resolution": 16}, "resolution is 16"),
        (("n", 3, 8, 8), {"output": "yy"}, 'Did you mean "y"'),
        (("n", 3, 8, 8), {"precision": "int8"}, "for transformers"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(save_onnx, shape, settings, message):
    with pytest.raises(InputError, match=message):
        encoder_of(save_onnx(FLATTEN, shape), **settings)


@pytest.mark.parametrize("content", [b"", b"no model"])
def test_other_bytes_are_refused(flat, content):
    Path(flat).write_bytes(content)
    with pytest.raises(InputError, match="no whole ONNX model"):
        check_autoencoder(flat)


def test_a_label_or_a_score_before_the_features_is_passed_over(save_onnx):
    file = save_onnx(
        [*FLATTEN, ("ArgMax", "y", "label", {"axis": 1}), ("ReduceMax", "y", "score", {"axes": [1]})]
    )
    model = onnx.load(file)
    for name, kind in (("score", TensorProto.FLOAT), ("label", TensorProto.INT64)):
        model.graph.output.insert(0, helper.make_tensor_value_info(name, kind, ["n", 1]))
    onnx.save(model, file)
    assert encoder_of(file).encode(PICTURES).shape == (5, 192)
    del model.graph.output[1:]
    onnx.save(model, file)
    with pytest.raises(InputError, match="no output of features"):
        check_autoencoder(file)


@pytest.mark.parametrize("batch", ["n", 1])
def test_measurements_join_a_file_of_any_batch_size(save_onnx, batch):
    file = save_onnx([("Flatten", "x", "y", {})], (batch, 3, 8, 8))
    measured = encoder_of(file, measurements=True)
    count = len(measured.info.measurements)
    np.testing.assert_array_equal(measured.encode(PICTURES)[:, count:], encoder_of(file).encode(PICTURES))
