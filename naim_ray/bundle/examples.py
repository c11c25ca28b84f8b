"""The folder of a model's examples: the training data that its explanations show and its checks compare with.

manifest.json            the model's id, the file names of its traits' photos, and the warnings about the table
reference*.safetensors   for each photo column, a sample of the codes, and small photos of some of them
rows.safetensors         a hash of each training row
traits.safetensors       each trait's photos
"""

from collections.abc import Collection

from naim_ray.bundle.model import Model
from naim_ray.bundle.reference import Reference
from naim_ray.bundle.traits import pack_pictures, unpack_pictures
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.arrays import read_arrays, write_arrays
from naim_ray.io.ownership.destination import folder_or_backup
from naim_ray.progress import say

KIND, VERSION = "examples", 1
_ROWS, _PICTURES = "rows.safetensors", "traits.safetensors"


def beside(model_folder: str) -> str:
    """Return the default folder of a model's examples: `examples` beside `model`, and else `NAME-examples`."""
    name = storage.name(model_folder)
    return storage.join(storage.parent(model_folder), KIND if name == "model" else f"{name}-{KIND}")


def _sample_files(model: Model) -> dict[str, str]:
    return {
        block.name: f"reference-{index}.safetensors" if index else "reference.safetensors"
        for index, block in enumerate(model.photos)
    }


def files(model: Model) -> list[str]:
    """Return the names of the files that a folder of this model's examples may hold."""
    return [*_sample_files(model).values(), _ROWS, _PICTURES, manifest.MANIFEST]


def write(model: Model, folder: str) -> None:
    """Write the examples of a model that has been given its id into a new folder."""
    for term, file in _sample_files(model).items():
        if term in model.samples:
            write_arrays(storage.join(folder, file), model.samples[term].to_arrays())
    if model.training_rows is not None:
        write_arrays(storage.join(folder, _ROWS), {"hashes": model.training_rows})
    if model.traits:
        write_arrays(storage.join(folder, _PICTURES), pack_pictures(model.traits.pictures))
    content = {
        "model": model.id,
        "file_names": model.traits.file_names if model.traits else [],
        "notices": model.about.get("notices", []),
    }
    manifest.seal(folder, KIND, VERSION, content)


def read_samples(model: Model, folder: str, names: Collection[str]) -> None:
    """Give the model the codes, photos and hashes that are among these files of the folder."""
    model.samples = model.samples | {
        term: Reference.from_arrays(read_arrays(storage.join(folder, file)))
        for term, file in _sample_files(model).items()
        if file in names
    }
    if _ROWS in names:
        model.training_rows = read_arrays(storage.join(folder, _ROWS))["hashes"]


def read(model: Model, folder: str) -> None:
    """Give the model the examples in the folder. Damaged ones, and another model's, are refused."""
    record = manifest.read_manifest(folder, KIND, VERSION)
    if record.get("model") != model.id:
        raise InputError(
            f"The examples in {folder} belong to model {record.get('model')}, not to {model.id}."
        )
    read_samples(model, folder, record["checksums"])
    if model.traits:
        pictures = unpack_pictures(read_arrays(storage.join(folder, _PICTURES)))
        model.traits = model.traits.with_examples(record["file_names"], pictures)
    model.about["notices"] = record["notices"]


def found_beside(model: Model) -> str | None:
    """Return the default folder of a saved model's examples, if it holds this model's and may be read."""
    try:
        folder = folder_or_backup(beside(str(model.folder)))
    except (InputError, OSError):  # a bucket's policy may allow the model's folder alone
        return None
    record = manifest.peek_json(storage.join(folder, manifest.MANIFEST))
    return folder if (record.get("format"), record.get("model")) == (f"naim-ray/{KIND}", model.id) else None


def read_if_beside(model: Model) -> None:
    """Read the examples if they lie beside the model. No prediction needs them, so a fault is only reported."""
    if folder := found_beside(model):
        try:
            read(model, folder)
        except (InputError, OSError) as error:
            say(f"The model is used without its examples. {error}")
