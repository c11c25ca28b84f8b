"""Recording which version of the row shuffle a run folder uses, so that a resumed run keeps its split."""

from naim_ray.data.splits.assignment import FIRST_SHUFFLE, SHUFFLE
from naim_ray.io import manifest, storage
from naim_ray.io.ownership.stages import stages

_KIND, _VERSION = "split", 1
_RECORD = f"split-{storage.fingerprint(_KIND)}.json"


def shuffle_for(work: str, model_folder: str) -> int:
    """Return the shuffle for a run. An unfinished run keeps its own, or its checkpoints would be for other rows."""
    if storage.exists(path := storage.join(work, _RECORD)):
        return int(manifest.read_record(path, _KIND, _VERSION)["shuffle"])
    # The first release left no record. Scans and codes prove no run, since `naim check` and `audit` write them too.
    training = ("autoencoder", "encoder", "pictures", "tune", "fit")
    begun = [name for name in stages(work) if name.startswith(training)]
    sealable = [storage.join(work, name) for name in begun if name.startswith(("autoencoder", "fit"))]
    finished = all(map(manifest.is_sealed, [model_folder, *sealable]))
    return FIRST_SHUFFLE if begun and not finished else SHUFFLE


def record_shuffle(work: str, shuffle: int = SHUFFLE) -> None:
    manifest.write_record(storage.join(work, _RECORD), _KIND, _VERSION, {"shuffle": shuffle})
