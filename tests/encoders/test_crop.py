import numpy as np
import pandas as pd
import pytest

from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import to_png
from naim_ray.data.images.packing import PackedImages, pack
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn, read_picture
from naim_ray.data.tables.table import Table
from naim_ray.distributed.pretraining import as_begun, recipe_for
from naim_ray.encoders.codes import encode_images
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.folder import KIND, read_info
from naim_ray.encoders.registry import autoencoder_folder, check_autoencoder, crop_of
from naim_ray.errors import InputError
from naim_ray.io import manifest

WHOLE = EncoderConfig(measurements=False)
FORMER = EncoderConfig(crop="square", measurements=False)
DARK_ENDS = to_png(np.pad(np.full((8, 32, 3), 255, np.uint8), ((0, 0), (16, 16), (0, 0))))
TINY = AutoencoderConfig(preset="tiny", steps=2)


@pytest.fixture
def images():
    return ImageColumn(Table.of(pd.DataFrame({"photo": [DARK_ENDS]})), "photo")


def test_the_whole_picture_is_seen_alike_on_every_route_with_no_word_of_cutting(flat, images, tmp_path):
    info = read_info(folder := autoencoder_folder(flat, settings=WHOLE))
    picture, handling = info.picture(DARK_ENDS, DataConfig())
    assert picture[0, 0, 0] < 20 and handling.cut == 0 and images.load(8).min() == 255
    (tmp_path / "photo.png").write_bytes(DARK_ENDS)
    for found in (
        encode_images(images, folder)[0],
        images.load(8, info.crop),
        read_picture(tmp_path / "photo.png", 8, DataConfig(), info.crop),
        PackedImages(pack(images, 8, str(tmp_path), crop=info.crop)).take([0]),
    ):
        np.testing.assert_array_equal(found.ravel(), picture.ravel())
    scan(images, str(tmp_path), crop=crop_of(folder))
    assert not list(images.table.warnings)


def test_a_crop_makes_another_encoder_which_the_first_release_refuses(flat):
    square, whole = autoencoder_folder(flat, settings=FORMER), autoencoder_folder(flat, settings=WHOLE)
    assert read_info(square).encoder_id != read_info(whole).encoder_id
    manifest.read_manifest(square, KIND, 1)
    with pytest.raises(InputError, match="Upgrade"):
        manifest.read_manifest(whole, KIND, 1)


def test_settings_that_cannot_apply_are_refused(flat):
    folder = autoencoder_folder(flat, settings=WHOLE)
    check_autoencoder(folder, EncoderConfig(crop="whole", resolution=8))
    for name, settings in [
        (folder, {"crop": "square"}),
        (folder, {"measurements": True}),
        (folder, {"resolution": 16}),
        (None, {"resolution": 16}),
        ("dinov2-small", {"output": "y"}),
    ]:
        with pytest.raises(InputError, match=f"encoder.{next(iter(settings))}"):
            check_autoencoder(name, EncoderConfig(**settings))


def test_pretraining_keeps_the_crop(flat, images, tmp_path):
    start = read_info(folder := autoencoder_folder(flat, settings=WHOLE))
    recipe = resolve(TINY, gpus=0, start_from=start)
    pretrain(ImageArray(images.load(8, recipe.crop)), recipe, tmp_path / "decoder", start_from=folder)
    assert (info := read_info(tmp_path / "decoder")).crop == "whole" and info.encoder_id == start.encoder_id
    recipe = recipe_for(TINY, images, cluster=None, settings=WHOLE)
    pretrain(ImageArray(images.load(16, recipe.crop)), recipe, tmp_path / "own")
    assert read_info(tmp_path / "own").crop == "whole"
    assert "crop" not in recipe_for(TINY, images, cluster=None, settings=FORMER).fingerprint_fields()


def test_a_run_that_began_with_the_former_defaults_keeps_them(images):
    begun = recipe_for(TINY, images, cluster=None, settings=FORMER).fingerprint_fields()
    assert as_begun(TINY, begun.__eq__, None, EncoderConfig())[1] == FORMER
    assert as_begun(TINY, begun.__eq__, None, EncoderConfig(crop="whole"))[1] == EncoderConfig(crop="whole")
