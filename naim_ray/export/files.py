"""Write an export, of the kind that its name ends in."""

from naim_ray.bundle.model import Model
from naim_ray.data.tables.writers import write_table
from naim_ray.errors import InputError
from naim_ray.export.onnx_model import to_onnx
from naim_ray.export.term_table import term_table
from naim_ray.io import storage

FILES = ("model.onnx", "terms.csv")
_ENDINGS = (".onnx", ".csv", ".csv.gz", ".parquet")


def names_a_file(path: storage.PathLike) -> bool:
    """Also one of a kind that is not written, which is then refused and does not become a folder."""
    return str(path).lower().endswith((*_ENDINGS, ".xlsx", ".xls", ".json", ".tsv", ".txt"))


def write_export(model: Model, path: storage.PathLike) -> None:
    if not str(path).lower().endswith(_ENDINGS):
        raise InputError(f"Cannot export to {path}: name a file that ends in {', '.join(_ENDINGS)}.")
    if str(path).lower().endswith(".onnx"):
        storage.write_bytes(path, to_onnx(model))
    else:
        write_table(path, [term_table(model)])
