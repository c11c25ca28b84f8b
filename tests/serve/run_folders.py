"""A run folder as training leaves it, with directions beside its model."""

import shutil
from dataclasses import replace

from naim_ray.analysis.audit.directions import Directions


def run_folder(folder, model, directions, names=None, **changes):
    shutil.copytree(model, folder / "model")
    found = Directions.load(directions)
    renamed = [
        each.replace(name=name) for each, name in zip(found.attributes, names or found.names, strict=True)
    ]
    replace(found, attributes=renamed, **changes).save(folder / "directions.json")
    return folder
