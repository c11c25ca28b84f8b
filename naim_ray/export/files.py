"""Write an export, in the format that its file name's ending asks for."""

from naim_ray.bundle.model import Model
from naim_ray.data.tables.writers import write_table
from naim_ray.errors import InputError
from naim_ray.export.onnx_model import to_onnx
from naim_ray.export.term_table import term_table
from naim_ray.io import storage

FILES = ("model.onnx", "terms.csv")
_ENDINGS = (".onnx", ".csv", ".csv.gz", ".parquet")


def names_a_file(path: storage.PathLike) -> bool:
    """Return whether `path` names a file. An unsupported ending counts, so that it is refused and makes no folder."""
    return str(path).lower().endswith((*_ENDINGS, ".xlsx", ".xls", ".json", ".tsv", ".txt"))


def write_export(model: Model, path: storage.PathLike) -> None:
    if not str(path).lower().endswith(_ENDINGS):
        raise InputError(f"Cannot export to {path}: name a file that ends in {', '.join(_ENDINGS)}.")
    if str(path).lower().endswith(".onnx"):
        storage.write_bytes(path, to_onnx(model))
    else:
        write_table(path, [term_table(model)])
