"""A fitted estimator's methods for visual attributes: directions, audits, and paths between photos."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig, Method
from naim_ray.bundle.model import Model
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.frames import from_native
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.estimators.base import Base, Names, in_process, listed
from naim_ray.estimators.effects import photo_file
from naim_ray.io import storage

if TYPE_CHECKING:
    from naim_ray.analysis.audit.directions import Directions
    from naim_ray.analysis.paths.routes import Noise
    from naim_ray.report.audit.audit_report import Audit
    from naim_ray.report.audit.check_page import CheckPage
    from naim_ray.report.filmstrip import Filmstrip
    from naim_ray.workflows.labelled_photos import EncoderChoice
    from naim_ray.workflows.paths import PathPlan

Words = Mapping[str, Sequence[str]] | storage.PathLike


def loaded_directions(given: "Directions | storage.PathLike") -> "Directions":
    from naim_ray.analysis.audit.directions import Directions

    return given if isinstance(given, Directions) else Directions.load(given)


def _picture(model: Model, photo: Any) -> np.ndarray:
    with photo_file(photo) as content:
        return model.image_info.picture(content, model.reading())[0]


class Audits(Base):
    def _labels(self, frame: Any, group: str | None, column: str | None) -> "tuple[EncoderChoice, Table]":
        from naim_ray.workflows.labelled_photos import EncoderChoice

        model, frame = self._model.focus(column), from_native(frame, frozenset())
        if frame is None:
            raise InputError("Pass a data frame, with the model's column of photos.")
        given = DataConfig.parse({"group": group, "image_folder": (self.data or {}).get("image_folder")})
        reading = model.reading(given).replace(image=model.photo_block.column, text=(), codes=())
        return EncoderChoice.of(model), Table.of(frame, reading, "The labels")

    def directions(
        self,
        labels: Any,
        attributes: Names = None,
        *,
        words: Words | None = None,
        checks: storage.PathLike | None = None,
        group: str | None = None,
        column: str | None = None,
        seed: int = 0,
    ) -> "Directions":
        """Learn the attributes' directions in the photos' code. The result has `save(path)`.

        `labels` is a frame of any photos, with the model's photo column and a column for each of `attributes`. `words`
        describes other attributes, as in `{"smiling": ["a smiling person", "a serious person"]}`. Their checked labels
        come from the filled cells of a column of that name, and from the file of `checks` that the page of `label`
        saved. `group` names a column of the frame, and `column` one of the model's photo columns.
        """
        from naim_ray.workflows.directions import DirectionsPlan, find_directions

        config = AuditConfig.parse({"attributes": listed(attributes), "seed": seed})
        plan = DirectionsPlan(*self._labels(labels, group, column), config, self._traits(), words, checks)
        with in_process() as executor:
            return find_directions(plan, executor)

    def label(
        self,
        X: Any,
        words: Words,
        count: int = 200,
        *,
        checks: storage.PathLike | None = None,
        group: str | None = None,
        column: str | None = None,
        seed: int = 0,
    ) -> "CheckPage":
        """Return a page on which a person checks `count` of the photos for the `words`. It has `save(path)`.

        The page saves the answers as a file of `checks`. Given such a file, it asks only what is still open.
        """
        from naim_ray.workflows.directions import DirectionsPlan

        encoder, table = self._labels(X, group, column)
        plan = DirectionsPlan(encoder, table, AuditConfig(seed=seed), self._traits(), words, checks)
        with in_process() as executor:
            return plan.described.sample(count, seed, executor)

    def audit(
        self,
        X: Any,
        y: Any = None,
        *,
        attributes: Names = None,
        directions: "Directions | storage.PathLike | None" = None,
        words: Words | None = None,
        checks: storage.PathLike | None = None,
        edits: Names = None,
        overlays: Names = None,
        edited: Names = None,
        threshold: float | None = None,
        subgroups: Names = None,
        groups: Any = None,
        output: Any = None,
        column: str | None = None,
        **settings: Any,
    ) -> "Audit":
        """Measure how the predictions respond to attributes and edits and, given `y`, what gaps the outcomes show.

        `attributes` are columns of X that label its photos, and `words` and `checks` are as for the method
        `directions`. Alternatively, pass `directions` that were learned before. `edits` such as "mirror" or "blur=2",
        the files of `overlays`, and the `edited` columns of X change the photos themselves. `threshold` is the largest
        tolerable effect, on the link scale. `settings` are any others of the `audit` section. The result has `verdict`,
        `findings` (a data frame), `record` and `save(path)`.
        """
        from naim_ray.analysis.audit.directions import Directions
        from naim_ray.analysis.audit.measuring import AuditPlan
        from naim_ray.workflows.audit import audit
        from naim_ray.workflows.directions import DirectionsPlan, find_directions
        from naim_ray.workflows.labelled_photos import EncoderChoice

        model, table = self._model.focus(column), self._table(X, y, groups)
        files = [overlays] if isinstance(overlays, os.PathLike) else listed(overlays)
        named = {"attributes": listed(attributes) or None, "subgroups": listed(subgroups)}
        of_edits = {"edits": listed(edits), "overlays": tuple(map(str, files)), "edited": listed(edited)}
        judged = {"threshold": threshold, "output": self._output(output)}
        config = AuditConfig.parse({**named, **of_edits, **judged, **settings})
        with in_process() as executor:
            if directions is None and (attributes or words):
                labels = self._table(X, None, groups)
                labels.config = labels.config.replace(image=model.photo_block.column)
                plan = DirectionsPlan(EncoderChoice.of(model), labels, config, self._traits(), words, checks)
                directions, config = find_directions(plan, executor), config.replace(attributes=None)
            elif words or checks:
                raise InputError("Pass either directions, or words with any checks.")
            known = Directions.none() if directions is None else loaded_directions(directions)
            return audit(AuditPlan(model, known, config), table, executor)

    def _path_plan(self, steps: int, noise: "Noise", output: Any, column: str | None) -> "PathPlan":
        from naim_ray.workflows.paths import PathPlan

        model = self._model.focus(column)
        return PathPlan(model, steps, model.output_index(self._output(output)), noise)

    def interpolate(
        self,
        first: Any,
        second: Any,
        steps: int = 10,
        *,
        noise: "Noise" = "inverted",
        output: Any = None,
        column: str | None = None,
    ) -> "Filmstrip":
        """Return the photo's effect along the straight line between two photos' codes, with a frame for each step.

        The result has `curve` (a data frame), `frames`, and `save(path)`, which writes a PNG file.
        """
        from naim_ray.workflows.paths import interpolate

        plan = self._path_plan(steps, noise, output, column)
        pictures = np.stack([_picture(plan.model, each) for each in (first, second)])
        with in_process() as executor:
            return interpolate(plan, pictures, executor)

    def manipulate(
        self,
        photo: Any,
        directions: "Directions | storage.PathLike",
        attribute: str,
        steps: int = 10,
        *,
        strength: float | None = None,
        method: Method = "calibrated",
        noise: "Noise" = "inverted",
        output: Any = None,
        column: str | None = None,
    ) -> "Filmstrip":
        """Move one photo along an attribute, from absent to present or by `strength` units.

        The result is like that of `interpolate`.
        """
        from naim_ray.workflows.paths import manipulate

        AuditConfig.parse({"method": method, "strength": strength or 1})  # refuses a wrong value
        plan, known = self._path_plan(steps, noise, output, column), loaded_directions(directions)
        with in_process() as executor:
            return manipulate(plan, _picture(plan.model, photo), known, attribute, method, strength, executor)
