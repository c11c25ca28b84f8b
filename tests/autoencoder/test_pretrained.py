import numpy as np
import pytest
import torch
from transformers import Dinov2Model

from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data import synth
from naim_ray.encoders.folder import check_pretrained, is_pretrained, read_info
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

PICTURES = synth.draw("colors", np.random.default_rng(0).random((40, 3)), 36)


def test_codes_are_the_models_class_token_and_mean_patch(source, imported):
    pictures = np.random.default_rng(1).integers(0, 256, (5, 36, 36, 3), np.uint8)
    pixels = torch.tensor((pictures / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    tokens = Dinov2Model.from_pretrained(source, use_kernels=False)(pixels.permute(0, 3, 1, 2))[0].detach()
    expected = np.hstack([tokens[:, 0], tokens[:, 1:].mean(dim=1)])
    np.testing.assert_allclose(
        OnnxEncoder(imported).encode(pictures)[:, len(MEASUREMENTS) :], expected, atol=1e-4
    )


def test_names_and_folders_are_told_apart_without_loading_them(source, imported, tmp_path):
    assert [is_pretrained(each) for each in ("dinov2-small", source, imported, "nowhere")] == [1, 1, 0, 0]
    assert check_pretrained("dinov2-small").startswith("facebook/dinov2-small@")
    with pytest.raises(InputError, match='Did you mean "dinov2-small"'):
        check_pretrained("dino-small")
    for config, message in [
        ("{", "no model_type"),
        ('{"model_type": "bert"}', "bert"),
        ('{"model_type": "dinov2"}', "pickled"),
    ]:
        (tmp_path / "config.json").write_text(config)
        with pytest.raises(InputError, match=message):
            check_pretrained(tmp_path)


def test_a_frozen_encoder_gains_a_decoder_that_obeys_it_and_keeps_its_codes(imported, recipe, tmp_path):
    with pytest.raises(InputError, match="no decoder"):
        Decoder(imported)
    with pytest.raises(InputError, match="same start_from"):
        pretrain(ImageArray(PICTURES), recipe, tmp_path, start_from=imported)
    config = AutoencoderConfig(preset="tiny", steps=120, checkpoint_every=120, learning_rate=1e-2)
    recipe = resolve(config, gpus=0, start_from=read_info(imported))
    pretrain(ImageArray(PICTURES[:32]), recipe, tmp_path, start_from=imported)
    assert read_info(tmp_path).encoder_id == read_info(imported).encoder_id
    codes, decoder = OnnxEncoder(tmp_path).encode(PICTURES), Decoder(tmp_path)
    np.testing.assert_array_equal(codes, OnnxEncoder(imported).encode(PICTURES))
    shown = decoder.decode(codes[32:], decoder.fresh_noise(0)).mean(axis=(1, 2))
    assert np.corrcoef(shown.ravel(), PICTURES[32:, 0, 0].ravel())[0, 1] > 0.8
    assert decoder.invert(PICTURES[:2], codes[:2]).shape == (2, 3, 16, 16)
