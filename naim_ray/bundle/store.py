"""The model's folder: a manifest, safetensors weights and the autoencoder. It holds no pickle and no training data."""

import copy
import tempfile
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from naim_ray.additive.model import AdditiveModel
from naim_ray.bundle import examples as private
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.eraser import Eraser
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Traits
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.schema import Schema
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.arrays import read_arrays, write_arrays
from naim_ray.io.ownership.destination import WHOLE_FOLDER, Destination, folder_or_backup, replace_sealed
from naim_ray.io.ownership.ledger import LEDGER

KIND, VERSION = "model", 3
"""In versions 1 and 2, the folder holds the examples too, and no summaries."""
_TRAITS = "traits.json"


def _check_destination(folder: storage.PathLike, kind: str, newest: int, what: str) -> None:
    try:
        Destination(storage.real(folder), [WHOLE_FOLDER]).check()
        sealed = manifest.is_sealed(folder)
    except InputError as error:
        raise InputError(f"{folder} holds something other than {what}. {error}") from None
    if sealed:
        manifest.read_manifest(folder, kind, newest, verify=False)
    elif storage.children(folder) and not storage.exists(storage.join(folder, LEDGER)):
        raise InputError(f"{folder} holds something other than {what}. Choose a new or empty folder.")


def check_destination(folder: storage.PathLike) -> None:
    """Raise `InputError` unless the folder is new, is empty or holds a model."""
    _check_destination(folder, KIND, VERSION, "a model")


def check_examples_destination(folder: storage.PathLike) -> None:
    _check_destination(folder, private.KIND, private.VERSION, "a model's examples")


def write(model: Model, folder: str) -> None:
    """Write the model without its examples into a new folder, and give it its id."""
    public = model.without_examples()
    state, arrays = public.additive.to_state()
    write_arrays(storage.join(folder, "additive.safetensors"), arrays)
    for index, block in enumerate(public.schema.blocks):
        if summary := public.summaries.get(block.name):
            write_arrays(storage.join(folder, f"summary-{index}.safetensors"), summary.to_arrays())
    if public.eraser:
        write_arrays(storage.join(folder, "eraser.safetensors"), asdict(public.eraser))
    if public.traits:
        storage.write_json(storage.join(folder, _TRAITS), public.traits.findings)
        write_arrays(storage.join(folder, "traits.safetensors"), public.traits.to_arrays())
    if public.autoencoder:
        manifest.copy_sealed(public.autoencoder_folder(), storage.join(folder, "autoencoder"))
    content = {
        "schema": public.schema.model_dump(mode="json"),
        "data": public.data.model_dump(mode="json", exclude_defaults=True),
        "additive": state,
    }
    weights = {name: storage.checksum(storage.join(folder, name)) for name in storage.list_files(folder)}
    model.id = storage.fingerprint(content, weights)[:12]
    stamp = {"id": model.id, "naim_ray": version("naim-ray"), "about": public.about}
    manifest.seal(folder, KIND, VERSION, stamp | content)


def id_of(model: Model) -> str:
    """Return the model's id. For an unsaved model, that is the id which saving would give it."""
    if model.id == Model.id:
        with tempfile.TemporaryDirectory() as folder:
            write(model, folder)
    return model.id


def save(model: Model, folder: storage.PathLike, examples: storage.PathLike | bool = False) -> None:
    """Save the model. It is staged beside `folder` first, so that a failure leaves any former model whole.

    Its examples are written only if `examples` is true, which puts them beside the model, or names their folder.
    """
    check_destination(folder)
    places = [(write, storage.real(folder))]
    if examples:
        if not model.has_examples:
            raise InputError(
                "This model has no examples to save. Load it with its examples, or fit it again."
            )
        place = storage.real(private.beside(storage.absolute(folder)) if examples is True else examples)
        if storage.is_inside(place, places[0][1]) or storage.is_inside(places[0][1], place):
            raise InputError(
                "The examples need a folder apart from the model's, so that it can be handed on."
            )
        check_examples_destination(place)
        places.append((private.write, place))
    for write_to, target in places:
        with storage.scratch(storage.parent(target)) as scratch:
            write_to(model, staged := storage.join(scratch, "staged"))
            replace_sealed(staged, target)
    model.folder = storage.absolute(folder)


def find(folder: storage.PathLike) -> str:
    """Return the model's folder, given that folder or the run folder that holds it."""
    own = storage.absolute(folder)
    return next(filter(manifest.is_sealed, map(folder_or_backup, (own, storage.join(own, "model")))), own)


def load(folder: storage.PathLike, examples: storage.PathLike | bool = True) -> Model:
    """Open a model. A damaged, half-written or newer one is refused, naming the file.

    `examples` names the folder of its examples. By default they are read if they lie beside the model.
    """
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
    summaries = {block.name: part(f"summary-{index}") for index, block in enumerate(schema.blocks)}
    findings = storage.read_json(storage.join(found, _TRAITS)) if _TRAITS in record["checksums"] else None
    model = Model(
        schema=schema,
        additive=AdditiveModel.from_state(record["additive"], part("additive") or {}),
        data=DataConfig.parse(record["data"]),
        autoencoder=storage.join(found, "autoencoder") if schema.image else None,
        summaries={name: CodeSummary.from_arrays(arrays) for name, arrays in summaries.items() if arrays},
        eraser=Eraser(**eraser) if eraser else None,
        traits=findings and Traits.from_arrays(findings, part("traits") or {}),
        about=record.get("about", {}),
        id=record["id"],
        folder=found,
    )
    if record["format_version"] < 3:
        private.read_samples(model, found, record["checksums"])
    if examples is True:
        private.read_if_beside(model)
    elif examples:
        private.read(model, storage.absolute(examples))
    return model if examples else model.without_examples()


def to_files(model: Model) -> dict[str, bytes]:
    """Return the content of the model's folder, by file name."""
    with tempfile.TemporaryDirectory() as folder:
        write(copy.copy(model), folder)
        return {name: storage.read_bytes(storage.join(folder, name)) for name in storage.list_files(folder)}


def from_files(files: dict[str, bytes]) -> Model:
    """Open a model from what `to_files` returned. It then depends on no folder."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            storage.write_bytes(storage.join(folder, name), content)
        model = load(folder, examples=False)
        model.detach()
    model.folder = None
    return model
