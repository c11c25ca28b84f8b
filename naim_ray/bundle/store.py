"""The model's folder: a manifest, safetensors weights and the autoencoder. It holds no pickle."""

import tempfile
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from naim_ray.additive.model import AdditiveModel
from naim_ray.bundle.eraser import Eraser
from naim_ray.bundle.model import Model
from naim_ray.bundle.reference import Reference
from naim_ray.bundle.traits import Traits
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.schema import Schema
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.arrays import read_arrays, write_arrays
from naim_ray.io.ownership.destination import WHOLE_FOLDER, Destination, replace_sealed, standing_for
from naim_ray.io.ownership.ledger import LEDGER

KIND, VERSION = "model", 2
_TRAITS = "traits.json"


def check_destination(folder: storage.PathLike) -> None:
    """A model may replace a model, and nothing else."""
    try:
        Destination(storage.real(folder), [WHOLE_FOLDER]).check()
        sealed = manifest.is_sealed(folder)
    except InputError as error:
        raise InputError(f"{folder} holds something other than a model. {error}") from None
    if sealed:
        manifest.read_manifest(folder, KIND, VERSION, verify=False)
    elif storage.children(folder) and not storage.exists(storage.join(folder, LEDGER)):
        raise InputError(f"{folder} holds something other than a model. Choose a new or empty folder.")


def _reference_files(schema: Schema) -> dict[str, str]:
    photos = (block.name for block in schema.blocks if block.is_photo)
    return {name: f"reference-{index}" if index else "reference" for index, name in enumerate(photos)}


def write(model: Model, folder: str) -> None:
    """Write the model into a new folder, and give it its id."""
    state, arrays = model.additive.to_state()
    write_arrays(storage.join(folder, "additive.safetensors"), arrays)
    for name, file in _reference_files(model.schema).items():
        if name in model.references:
            write_arrays(storage.join(folder, f"{file}.safetensors"), model.references[name].to_arrays())
    if model.eraser:
        write_arrays(storage.join(folder, "eraser.safetensors"), asdict(model.eraser))
    if model.training_rows is not None:
        write_arrays(storage.join(folder, "rows.safetensors"), {"hashes": model.training_rows})
    if model.traits:
        storage.write_json(storage.join(folder, _TRAITS), model.traits.findings)
        write_arrays(storage.join(folder, "traits.safetensors"), model.traits.to_arrays())
    if model.autoencoder:
        manifest.copy_sealed(model.autoencoder_folder(), storage.join(folder, "autoencoder"))
    content = {
        "schema": model.schema.model_dump(mode="json"),
        "data": model.data.model_dump(mode="json", exclude_defaults=True),
        "additive": state,
    }
    weights = {name: storage.checksum(storage.join(folder, name)) for name in storage.list_files(folder)}
    model.id = storage.fingerprint(content, weights)[:12]
    stamp = {"id": model.id, "naim_ray": version("naim-ray"), "about": model.about}
    manifest.seal(folder, KIND, VERSION, stamp | content)


def id_of(model: Model) -> str:
    """Its id, or for one that is not yet saved the id that saving gives it."""
    if model.id == Model.id:
        with tempfile.TemporaryDirectory() as folder:
            write(model, folder)
    return model.id


def save(model: Model, folder: storage.PathLike) -> None:
    """Write the model beside its place first, so that a failure leaves the former model whole."""
    check_destination(folder)
    target = storage.real(folder)
    with storage.scratch(storage.parent(target)) as scratch:
        write(model, staged := storage.join(scratch, "model"))
        replace_sealed(staged, target)
    model.folder = storage.absolute(folder)


def find(folder: storage.PathLike) -> str:
    """The model's folder, given itself or the run folder that holds it."""
    own = storage.absolute(folder)
    return next(filter(manifest.is_sealed, map(standing_for, (own, storage.join(own, "model")))), own)


def load(folder: storage.PathLike) -> Model:
    """Open a model. A damaged, half-written or newer one is refused, naming the file."""
    found = find(folder)
    record = manifest.read_manifest(found, KIND, VERSION)

    def part(name: str) -> dict[str, np.ndarray] | None:
        file = f"{name}.safetensors"
        return read_arrays(storage.join(found, file)) if file in record["checksums"] else None

    try:
        content = {name: record[name] for name in ("schema", "data", "additive")}
        whole = storage.fingerprint(content, record["checksums"])[:12] == record["id"]
    except KeyError:
        whole = False
    if not whole:
        raise InputError(f"The model in {folder} is damaged: {manifest.MANIFEST} was changed after saving.")
    schema, eraser = Schema.parse(record["schema"]), part("eraser")
    stored = {name: part(file) for name, file in _reference_files(schema).items()}
    findings = storage.read_json(storage.join(found, _TRAITS)) if _TRAITS in record["checksums"] else None
    return Model(
        schema=schema,
        additive=AdditiveModel.from_state(record["additive"], part("additive") or {}),
        data=DataConfig.parse(record["data"]),
        autoencoder=storage.join(found, "autoencoder") if schema.image else None,
        references={name: Reference.from_arrays(arrays) for name, arrays in stored.items() if arrays},
        eraser=Eraser(**eraser) if eraser else None,
        training_rows=(part("rows") or {}).get("hashes"),
        traits=findings and Traits.from_arrays(findings, part("traits") or {}),
        about=record.get("about", {}),
        id=record["id"],
        folder=found,
    )
