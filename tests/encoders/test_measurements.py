"""The measurements with which a code begins, on pictures whose true values are known."""

import numpy as np
import pytest
from PIL import Image, ImageFilter
from sklearn.base import clone

from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.encoders.measuring import Measurer
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder

COLOURS = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "black", "grey", "white"]
NOISE = np.random.default_rng(0).integers(0, 256, (5, 64, 64, 3), np.uint8)


def measure(picture):
    values = Measurer(len(picture := np.asarray(picture)))(picture[None])[0]
    return {key: value * each.spread for (key, each), value in zip(MEASUREMENTS.items(), values, strict=True)}


@pytest.mark.parametrize("colour", [*COLOURS, "saddlebrown"])
def test_a_plain_picture_is_all_of_its_own_colour(colour):
    found = measure(Image.new("RGB", (8, 8), "darkorange" if colour == "orange" else colour))
    assert found[colour.removeprefix("saddle")] == pytest.approx(1, abs=0.02)
    assert found["contrast"] < 1e-4 and found["clutter"] == 0 and np.isfinite(list(found.values())).all()


def test_the_colour_shares_add_up_to_one():
    found = measure(NOISE[0])
    assert sum(found[key] for key in [*COLOURS, "brown"]) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("side", [16, 64, 320])
def test_a_subject_is_measured_alike_at_any_size_even_where_it_touches_an_edge(side):
    picture = np.full((side, side, 3), 51, np.uint8)
    picture[: side // 2, side * 5 // 8 : side * 7 // 8] = 204
    expected = {"subject_size": 1 / 8, "subject_right": 0.25, "subject_top": 0.25, "subject_brightness": 0.8}
    expected |= {"background": 0.2, "brightness": 0.275, "contrast": 0.6 * (7 / 64) ** 0.5}
    found = measure(picture)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.01)


def test_blur_lowers_sharpness_and_stripes_have_a_direction():
    blurred = Image.fromarray(NOISE[0]).filter(ImageFilter.GaussianBlur(1.5))
    assert measure(blurred)["sharpness"] < 0.5 * measure(NOISE[0])["sharpness"]
    upright = np.repeat(NOISE[0, :1], 64, axis=0)
    assert (
        measure(upright)["upright_lines"]
        > 0.99
        > -0.99
        > measure(upright.swapaxes(0, 1).copy())["upright_lines"]
    )


def test_a_code_is_the_measurements_and_then_the_networks_own_code(flat):
    plain, measured = (
        OnnxEncoder(autoencoder_folder(flat, settings=EncoderConfig(measurements=each)))
        for each in (False, None)
    )
    pictures, info = NOISE[:, :8, :8], measured.info
    expected = np.c_[Measurer(8, scale=info.measurement_scale)(pictures), plain.encode(pictures)]
    np.testing.assert_allclose(measured.encode(pictures), expected, rtol=1e-5)
    assert info.encoder_id != plain.info.encoder_id and info.code_size == expected.shape[1]


@pytest.mark.long
def test_a_trained_autoencoder_decodes_the_codes_that_it_gives_and_can_be_fine_tuned(tmp_path):
    config, pictures = AutoencoderConfig(preset="tiny", steps=2), np.ascontiguousarray(NOISE[:, :16, :16])
    pretrain(ImageArray(pictures), resolve(config, gpus=0).replace(measurements=True), tmp_path / "first")
    recipe = resolve(config.replace(code_size=8), gpus=0, start_from=Decoder(tmp_path / "first").info)
    pretrain(ImageArray(pictures), recipe, tmp_path / "second", start_from=tmp_path / "first")
    codes = (decoder := Decoder(tmp_path / "second")).encode(pictures)
    assert codes.shape == (5, len(MEASUREMENTS) + 8)
    assert decoder.decode(codes, decoder.invert(pictures, codes, 2), 2, codes[0]).shape == pictures.shape


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_attribute_that_only_the_measurements_show_is_audited_and_removed(scenes):
    """The network takes the mean over its patches, so it cannot tell left from right."""
    frame, estimator = scenes.frame.assign(right=scenes.factors[:, 0] > 0.5), scenes.estimator
    blind = (
        clone(estimator).set_params(encoder={"measurements": False}, traits=False).fit(scenes.frame, scenes.y)
    )
    assert blind.score(scenes.frame, scenes.y) < 0.9 < estimator.score(scenes.frame, scenes.y)
    found = estimator.audit(frame, attributes="right", threshold=0.3).findings.loc["right"]
    assert found["low"] > 0.9 and found["verdict"] == "fail"
    gap = estimator.remedy(frame, scenes.y, attributes="right").remedy_["attributes"]["right"]["image_gap"]
    assert gap["before"]["low"] > 0.7 and abs(gap["after"]["effect"]) < 0.25
