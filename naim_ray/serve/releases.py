"""The record of which model is served, and of those that were served before it.

The service keeps its own copy of each model, so that training again in a model's folder neither breaks
a replica that starts later nor prevents a rollback.

releases.json        the releases, oldest first, of which the last is served; their notes, copies and rollouts
models/<id>/         a model
models/<id>-examples its examples, if the service was given them
directions/<hash>    its attribute directions
"""

import functools
import posixpath
import uuid
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.bundle import examples as private
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.data.images.edits import PixelEdit
from naim_ray.data.images.locate import is_within
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.ownership.destination import WHOLE_FOLDER, Destination
from naim_ray.serve.config import Schedule
from naim_ray.serve.directions import choose, why_none

if TYPE_CHECKING:
    from naim_ray.analysis.audit.directions import Directions

KIND, VERSION = "releases", 1
KEPT = 5
_ROLLOUTS_KEPT = 100
_EXAMPLES = f"-{private.KIND}"


@dataclass(frozen=True)
class Release:
    model: str
    """The model's id."""
    directions: str | None = None
    """The name of its stored directions."""
    note: str | None = field(default=None, compare=False)
    """How the directions were chosen if none were named, or why there are none."""


NO_MODEL = Release("")
"""The release of a service that runs only audits, and of a job that audits somebody else's model."""
WITHOUT_MODEL = "This service has no model, and runs only audits of its systems and of columns of scores."


@dataclass(frozen=True)
class Rollout:
    """A release that `serve deploy` brings. Only its own replicas serve it until all of them are healthy."""

    release: Release
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def _places(releases: list[Release]) -> set[str]:
    """Return the paths of the releases' copies, relative to the state folder."""
    models = {f"models/{each.model}" for each in releases}
    return models | {f"directions/{each.directions}" for each in releases if each.directions}


class Releases:
    def __init__(self, state: str, shows_examples: bool = False) -> None:
        """Without `shows_examples`, the models are loaded with no training photo or file name to send."""
        self.state, self._shows_examples = state, shows_examples
        self._record = storage.join(state, "releases.json")

    def _stored(self) -> dict[str, Any]:
        """Return the stored record, or an empty one if there is none. A failed read raises."""
        return manifest.read_record(self._record, KIND, VERSION) if storage.exists(self._record) else {}

    def history(self) -> list[Release]:
        if not (record := self._stored()):
            return []
        try:
            notes = dict(enumerate(record.get("notes", ())))
            return [Release(**each, note=notes.get(index)) for index, each in enumerate(record["releases"])]
        except (KeyError, TypeError):
            raise InputError(f"{self._record} is damaged. Delete it and start the service again.") from None

    def _copies(self) -> set[str]:
        """Return the copies that the service made, and so may delete. Older records name them only in the history."""
        listed = self._stored().get("copies")
        return _places(self.history()) if listed is None else set(listed)

    def _write(self, history: list[Release], copies: set[str] | None = None, **changes: Any) -> None:
        stored = self._stored()
        content: dict[str, Any] = {
            **{name: stored[name] for name in ("awaited", "rolled_out") if name in stored},
            "releases": [{"model": each.model, "directions": each.directions} for each in history],
            # The notes are a list of their own, because older replicas refuse unknown fields in a release.
            "notes": [each.note for each in history],
            "copies": sorted(self._copies() if copies is None else copies),
        }
        manifest.write_record(self._record, KIND, VERSION, content | changes)

    def activate(self, release: Release) -> None:
        history = self.history()
        if history[-1:] != [release]:
            self._write([*history, release][-KEPT:])
        elif history[-1].note != release.note:
            self._write([*history[:-1], release])

    def served(self, rollout: Rollout | None = None) -> Release:
        """Return the served release. For the replicas of an incomplete `rollout`, that is the rollout's."""
        return rollout.release if rollout and not self.is_complete(rollout) else self.history()[-1]

    def is_complete(self, rollout: Rollout) -> bool:
        return rollout.id in self._stored().get("rolled_out", ())

    def begin(self, release: Release) -> Rollout:
        """Start a rollout, and protect its copies from the sweep of the cluster that is still serving."""
        self._write(self.history() or [release], awaited=sorted(_places([release])))
        return Rollout(release)

    def complete(self, rollout: Rollout) -> None:
        """Activate a rollout's release. This happens once, so that a restarted coordinator undoes no later roll."""
        if not self.is_complete(rollout):
            self.activate(rollout.release)
            earlier = self._stored().get("rolled_out", [])
            self._write(self.history(), rolled_out=[*earlier, rollout.id][-_ROLLOUTS_KEPT:])

    def step_back(self) -> None:
        self._write(self.history()[:-1])

    def install(
        self,
        folder: str,
        directions: str | None,
        schedules: tuple[Schedule, ...] = (),
        served: Release | None = None,
        roots: tuple[str, ...] | None = None,
        examples: str | bool = False,
    ) -> Release:
        """Check a model, its directions and the schedules, and copy them in. Nothing that is served changes.

        Without `directions`, those in its run folder (if under `roots`) or those `served` are taken if they fit.
        `examples` is the folder of the model's examples, or true for any that lie beside it (and under `roots`).
        """
        model, name, note = store.load(folder, examples=False), None, None
        source = _examples_folder(model, examples, roots)
        schedules = tuple(each for each in schedules if each.is_of_served_model)

        def check(file: str) -> None:
            found = _read_directions(file)
            found.check_model(model)
            for schedule in schedules:
                try:
                    _check_names(found, schedule.audit)
                except InputError as error:
                    raise InputError(f'Schedule "{schedule.name}" could not run. {error}') from None

        if directions:
            check(directions)
        else:
            before = self.directions_file(served.directions) if served and served.directions else None
            directions, note = choose(model, before, check, roots)
        if not directions and (needy := [each for each in schedules if _needs_directions(each.audit)]):
            raise InputError(f'Schedule "{needy[0].name}" could not run. {note}')
        if directions:
            name = storage.checksum(directions)[:16] + posixpath.splitext(directions)[1]
        release, copy = Release(model.id, name, note), self.model_folder(model.id)
        places = _places([release]) | ({f"models/{model.id}{_EXAMPLES}"} if source else set())
        if new := {each for each in places if not storage.exists(storage.join(self.state, each))}:
            self._write(self.history(), self._copies() | new)
        # Both are named after their content, so whatever stands under those names is the same, or damaged.
        if directions and name:
            storage.copy(directions, self.directions_file(name))
        try:
            store.load(copy)
        except InputError:
            manifest.copy_sealed(str(model.folder), copy)
        if source:
            manifest.copy_sealed(source, copy + _EXAMPLES)
        return release

    def check_audit(self, release: Release, audit: AuditConfig) -> None:
        _check_names(self.to_audit(release, audit), audit)

    def to_audit(self, release: Release, audit: AuditConfig) -> "Directions":
        """Return the directions for an audit. An audit of edits alone needs none."""
        from naim_ray.analysis.audit.directions import Directions

        is_needless = not release.directions and not _needs_directions(audit)
        return Directions.none(self.model(release)) if is_needless else self.directions(release)

    def unused(self, in_use: list[Release]) -> set[str]:
        """Return the service's own copies that neither the history, the latest rollout nor `in_use` names."""
        awaited = set(self._stored().get("awaited", ()))
        needed = _places([*self.history(), *in_use]) | awaited
        return {each for each in self._copies() if each.removesuffix(_EXAMPLES) not in needed}

    def remove_unused(self, in_use: list[Release], inputs: list[str]) -> None:
        """Delete the unused copies, except any that holds one of the user's `inputs`. The caller holds `lock`."""
        unused = self.unused(in_use)
        for path in (storage.join(self.state, each) for each in unused):
            if any(storage.is_inside(each, path) for each in inputs):
                continue
            if storage.is_folder(path):
                Destination(path, [], clears=[WHOLE_FOLDER]).clear()
                storage.remove_if_empty(path)
            else:
                storage.remove(path)
        self._write(self.history(), self._copies() - unused)

    @property
    def lock(self) -> str:
        """The folder whose lease is held while the copies or the history change."""
        return storage.join(self.state, "locks", "releases")

    def model_folder(self, model_id: str) -> str:
        return storage.join(self.state, "models", model_id)

    def directions_file(self, name: str) -> str:
        return storage.join(self.state, "directions", name)

    def model(self, release: Release) -> Model:
        """Return a release's model. It is read again if a later roll has brought its examples."""
        if release == NO_MODEL:
            raise InputError(WITHOUT_MODEL)
        folder = self.model_folder(release.model)
        return _read_model(folder, self._shows_examples, manifest.is_sealed(folder + _EXAMPLES))

    def directions(self, release: Release) -> "Directions":
        if release.directions is None:
            raise InputError(f"This model is served without attribute directions. {self.note(release)}")
        return _stored_directions(self.directions_file(release.directions))

    def note(self, release: Release) -> str | None:
        """Return the release's note on its directions. Without either, say how to get directions."""
        return release.note or (None if release.directions else why_none(self.model(release)))


def _examples_folder(model: Model, examples: str | bool, roots: tuple[str, ...] | None) -> str | None:
    """Return the folder to copy the model's examples from. Damaged examples, or another model's, are refused."""
    if examples is True:
        usual = private.beside(str(model.folder))
        files = [usual, *(storage.join(usual, name) for name in private.files(model))]
        is_allowed = roots is None or all(is_within(each, roots) for each in files)
        examples = (is_allowed and private.found_beside(model)) or False
    if not examples:
        return None
    private.read(model, str(examples))
    return str(examples)


def _needs_directions(audit: AuditConfig) -> bool:
    return bool(audit.attributes) or not audit.has_edits


def _check_names(directions: "Directions", audit: AuditConfig) -> None:
    """Refuse unknown edits and attributes. With edits, thresholds may name them, so the audit checks those."""
    for edit in audit.edits:
        PixelEdit.named(edit)
    for name in (*(audit.attributes or ()), *(() if audit.has_edits else audit.thresholds)):
        find_name(name, directions.names, "The directions file", "attribute")


def _read_directions(path: str) -> "Directions":
    from naim_ray.analysis.audit.directions import Directions

    return Directions.load(path)


@functools.lru_cache(maxsize=3)
def _read_model(folder: str, shows_examples: bool, has_examples: bool) -> Model:
    """Load a model. `has_examples` serves only as a part of the cache's key."""
    model = store.load(folder)
    return model if shows_examples else model.without_photos()


_stored_directions = functools.lru_cache(maxsize=3)(_read_directions)
