"""Resolves the autoencoder that a user named to a folder. Each kind of pretrained encoder is one of `SOURCES`."""

from collections.abc import Callable
from dataclasses import dataclass

from naim_ray.data.images.crop import Crop
from naim_ray.encoders.config import DEFAULT_CROP, DEFAULT_ENCODER, DEFAULTS, EncoderConfig
from naim_ray.encoders.folder import (
    HUB,
    PRETRAINED,
    check_pretrained,
    checkpoint_checksums,
    is_pretrained,
    read_info,
)
from naim_ray.errors import InputError, nearest
from naim_ray.io import manifest, storage
from naim_ray.progress import say

_IMPORT_VERSION = 3
"""This enters a cached import's name. Raise it when a change makes the same files import as another encoder."""
_OWN_DEFAULTS = {DEFAULT_ENCODER: {"precision": "int8", "resolution": 112}}
"""These settings trade a little test loss for speed. The benchmarks in the manual give both."""


@dataclass(frozen=True)
class Source:
    claims: Callable[[str], bool]
    """Returns whether a name or path is of this kind."""
    check: Callable[[str, EncoderConfig], object]
    """Refuses an encoder that `write` could not import, as far as that is known without a download or torch."""
    identify: Callable[[str, EncoderConfig], tuple[object, ...]]
    """Returns JSON-like values that change with the encoder's files."""
    write: Callable[[str, str, EncoderConfig], None]
    """Imports the encoder, given its name, the folder to write and the settings."""


def _check_hugging_face(name: str, settings: EncoderConfig) -> None:
    check_pretrained(name)
    if settings.output:
        raise InputError(f"Setting encoder.output is for an ONNX file, and {name} is none. Leave it out.")


def _identify_hugging_face(name: str, settings: EncoderConfig) -> tuple[object, ...]:
    source = check_pretrained(name)
    return source, checkpoint_checksums(source)


def _write_hugging_face(name: str, out: str, settings: EncoderConfig) -> None:
    from naim_ray.encoders.pretrained import import_pretrained

    import_pretrained(name, out, settings)


def _is_onnx(path: str) -> bool:
    return storage.name(path).lower().endswith(".onnx") and storage.info(path).is_file


def _identify_onnx(path: str, settings: EncoderConfig) -> tuple[object, ...]:
    from naim_ray.encoders.onnx_file import read_onnx

    return storage.name(path), read_onnx(path, settings).checksum()


def _write_onnx(path: str, out: str, settings: EncoderConfig) -> None:
    from naim_ray.encoders.onnx_file import import_onnx

    import_onnx(path, out, settings)


SOURCES = [
    Source(_is_onnx, _identify_onnx, _identify_onnx, _write_onnx),
    Source(is_pretrained, _check_hugging_face, _identify_hugging_face, _write_hugging_face),
]


def _source(name_or_folder: str) -> Source | None:
    return next((source for source in SOURCES if source.claims(name_or_folder)), None)


def _check_folder(folder: str, settings: EncoderConfig) -> None:
    info = read_info(folder, verify=True)
    fixed = {"resolution": info.size, "crop": info.crop, "precision": info.precision}
    fixed["measurements"] = bool(info.measurements)
    for key, value in settings.model_dump(exclude_none=True).items():
        if value != fixed.get(key):
            made = f"was made with {fixed[key]}" if key in fixed else "has its own"
            raise InputError(
                f"Setting encoder.{key} is {value}, but the autoencoder in {folder} {made}. "
                "Leave the setting out, or name a pretrained encoder."
            )


def check_autoencoder(name_or_folder: str | None, settings: EncoderConfig = DEFAULTS) -> None:
    """Refuse an unknown autoencoder, or settings that do not fit it. None stands for one yet to be trained."""
    if not name_or_folder:
        if keys := sorted(settings.model_dump(exclude_none=True, exclude={"crop", "measurements"})):
            raise InputError(
                f"Setting encoder.{keys[0]} is for a pretrained encoder. Name one with --autoencoder, "
                "or leave the setting out: a preset fixes the side of its pictures."
            )
    elif source := _source(name_or_folder):
        source.check(name_or_folder, settings)
    elif storage.exists(name_or_folder):
        _check_folder(name_or_folder, settings)
    else:
        raise InputError(
            f'"{name_or_folder}" is neither a folder nor a pretrained encoder\'s name, nor an .onnx file. '
            f"{nearest(name_or_folder, PRETRAINED)} A model on the Hugging Face hub is {HUB}OWNER/NAME."
        )


def crop_of(name_or_folder: str | None, settings: EncoderConfig = DEFAULTS) -> Crop:
    """Return the crop that an encoder will have, without importing it. None stands for one yet to be trained."""
    if name_or_folder and not _source(name_or_folder):
        return read_info(name_or_folder).crop
    return settings.crop or DEFAULT_CROP


def autoencoder_folder(
    name_or_folder: str, work: str | None = None, settings: EncoderConfig = DEFAULTS
) -> str:
    """Return the autoencoder's folder. A pretrained encoder is cached, and copied to `work` for other nodes."""
    check_autoencoder(name_or_folder, settings)
    if not (source := _source(name_or_folder)):
        return storage.absolute(name_or_folder)
    settings = EncoderConfig.parse(
        _OWN_DEFAULTS.get(name_or_folder, {}) | settings.model_dump(exclude_none=True)
    )

    def write(out: str) -> None:
        say(f"Exporting the encoder {name_or_folder} to ONNX, once for this machine.")
        source.write(name_or_folder, out, settings)

    changes = sorted(settings.with_defaults().model_dump(exclude_none=True).items())
    name = f"encoder-{storage.fingerprint(_IMPORT_VERSION, *source.identify(name_or_folder, settings), *changes)}"
    cached = manifest.cached(name, write)
    if work is None:
        return cached
    if not manifest.is_sealed(shared := storage.join(work, name)):
        manifest.copy_sealed(cached, shared)
    return shared
