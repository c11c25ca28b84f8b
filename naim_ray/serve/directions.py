"""Choosing the attribute directions of a served model when none are named, and saying why there may be none."""

from collections.abc import Callable
from typing import NamedTuple

from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.data.images.locate import is_within
from naim_ray.errors import InputError
from naim_ray.io import storage

FILE = "directions.json"
_NO_PHOTOS = "This model reads no photo, so it has no attributes to follow or audit."
_HOW = (
    f"Learn them with `naim directions MODEL --table LABELS --attributes NAMES --out RUN/{FILE}`, "
    "then serve or roll that run folder, or name the file with --directions."
)


class Choice(NamedTuple):
    file: str | None
    note: str | None
    """Where the directions were found, or why some were not used."""


def in_run_folder(folder: str) -> str | None:
    """Return the path of a run's directions, given its folder or its model's. The file may not exist."""
    model = store.find(folder)
    return storage.join(storage.parent(model), FILE) if storage.name(model) == "model" else None


def why_none(model: Model, reasons: str = "No attribute directions were given.") -> str:
    if not model.autoencoder:
        return _NO_PHOTOS
    return f"{reasons} Without directions, attributes can be neither followed nor audited. {_HOW}"


def choose(
    model: Model, served: str | None, check: Callable[[str], None], roots: tuple[str, ...] | None
) -> Choice:
    """Choose the run folder's directions if `check` accepts them, else the `served` ones. Read only within `roots`."""
    if not model.autoencoder:
        return Choice(None, _NO_PHOTOS)
    own, reasons = in_run_folder(str(model.folder)), []
    if own and roots is not None and not is_within(own, roots):
        reasons.append(f"{own} was not looked for, since it lies outside the service's roots.")
    elif own:
        try:
            if storage.exists(own):
                check(own)
                return Choice(own, f"The attribute directions are those in {own}.")
        except (InputError, OSError) as error:  # a bucket's policy may allow the model's folder alone
            reasons.append(f"{own} is not used. {error}")
    if served:
        try:
            check(served)
            return Choice(served, " ".join([*reasons, "The directions that were served before are kept."]))
        except InputError as error:
            reasons.append(f"The directions that were served before are not kept. {error}")
    absent = f"No attribute directions were given, and no run folder around the model holds a {FILE}."
    return Choice(None, why_none(model, " ".join(reasons) or absent))
