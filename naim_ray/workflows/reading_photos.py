"""Score phrases against a sample of the photos with SigLIP, so that traits can come from words and be named."""

from collections.abc import Mapping, Sequence

import numpy as np

from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.phrases import distinct, read_phrases, vectors_of, vocabulary
from naim_ray.analysis.traits.words import Similarity, Words, read_words
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.decoding import open_image
from naim_ray.encoders.codes import StoredCodes, read_codes
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.folder import check_pretrained, read_info
from naim_ray.io.parts import in_process
from naim_ray.progress import silent
from naim_ray.workflows.executor import Executor

SMALLEST_SIDE = 64
_SIZE_SAMPLE, _FEW_PHOTOS = 9, 64
_SIDES = {"siglip-base": 160}
"""At this side, the model takes under half of its time at 224 px. At 128 px, it no longer recognises much."""


def are_too_small(photos: Mapping[str, DistinctPhotos]) -> bool:
    """Return whether the photos are too small to show what the built-in phrases describe."""
    sides = [
        max(open_image(content, own.images.table.config.max_pixels).size)
        for own in photos.values()
        for content in own.contents(np.arange(min(len(own), _SIZE_SAMPLE)))
    ]
    return bool(np.median(sides) < SMALLEST_SIDE)


def reader_settings(model: str, crop: Crop) -> EncoderConfig:
    return EncoderConfig(crop=crop, measurements=False, precision="int8", resolution=_SIDES.get(model))


def phrase_reader(model: str, phrases: Sequence[str], crop: Crop, executor: Executor) -> Similarity:
    """Return a function that scores the phrases against photos, cropped as the model's encoder crops them.

    It raises `InputError` if the phrase model cannot be loaded.
    """
    folder = executor.encoder(model, reader_settings(model, crop))
    phrase_vectors = vectors_of(read_info(folder).source or check_pretrained(model), phrases)

    def similarity(of: DistinctPhotos, places: np.ndarray) -> np.ndarray:
        images, order = of.take(places)
        is_long = len(places) > _FEW_PHOTOS
        runner = executor.encode if is_long else in_process
        progress = executor.progress("Matching photos with phrases, parts") if is_long else silent
        codes = read_codes(StoredCodes(images, folder, executor.work, runner, progress).paths)
        pooled = np.nan_to_num(codes[order, : phrase_vectors.shape[1]])
        return np.asarray(pooled @ phrase_vectors.T / (np.linalg.norm(pooled, axis=1, keepdims=True) + 1e-12))

    return similarity


def read_for_words(
    photos: Mapping[str, DistinctPhotos], config: TraitsConfig, crop: Crop, executor: Executor
) -> dict[str, Words]:
    own, built_in = read_phrases(config.phrases) if config.phrases else [], vocabulary()
    phrases = distinct([*own, *built_in])
    similarity = phrase_reader(config.model, phrases, crop, executor)
    offered = {phrase: at < len(own) for at, phrase in enumerate(phrases if config.vocabulary else own)}
    return read_words(photos, similarity, phrases, set(phrases[len(own) :]), offered, config.sample)
