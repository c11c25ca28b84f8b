"""What a fitted estimator does with a visual attribute: directions, audits, and paths through image space."""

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
from naim_ray.python_warnings import raise_warnings

if TYPE_CHECKING:
    from naim_ray.analysis.audit.directions import Directions
    from naim_ray.analysis.paths.routes import Noise
    from naim_ray.report.audit.audit_report import Audit
    from naim_ray.report.audit.check_page import CheckPage
    from naim_ray.report.filmstrip import Filmstrip
    from naim_ray.workflows.described_photos import DescribedPhotos

Words = Mapping[str, Sequence[str]] | storage.PathLike


def _directions(given: "Directions | storage.PathLike") -> "Directions":
    from naim_ray.analysis.audit.directions import Directions

    return given if isinstance(given, Directions) else Directions.load(given)


def _encoded(model: Model, *photos: Any) -> tuple[np.ndarray, np.ndarray]:
    pictures = []
    for photo in photos:
        with photo_file(photo) as content:
            pictures.append(model.image_info.picture(content, model.reading())[0])
    return np.stack(pictures), model.encoder.encode(np.stack(pictures))


class Audits(Base):
    def _labels(self, frame: Any, group: str | None, column: str | None) -> tuple[Model, Table]:
        model, frame = self._model.focus(column), from_native(frame, frozenset())
        if frame is None:
            raise InputError("Pass a data frame, with the model's column of photos.")
        given = DataConfig.parse({"group": group, "image_folder": (self.data or {}).get("image_folder")})
        reading = model.reading(given).replace(image=model.photo_block.column, text=(), codes=())
        return model, Table.of(frame, reading, "The labels")

    def _described(
        self, model: Model, table: Table, config: AuditConfig, words: Words, checks: storage.PathLike | None
    ) -> "DescribedPhotos":
        from naim_ray.analysis.audit.phrases import phrases_of, read_answers
        from naim_ray.workflows.described_photos import DescribedPhotos

        answers = read_answers(checks) if checks else []
        return DescribedPhotos(model, table, config, self._traits(), phrases_of(words), answers)

    def _learned(
        self,
        model: Model,
        table: Table,
        config: AuditConfig,
        words: Words | None,
        checks: storage.PathLike | None,
    ) -> "Directions":
        from naim_ray.workflows.labelled_photos import LabelledPhotos

        if checks and not words:
            raise InputError("The checks are answers about words. Pass those too.")
        source = (
            self._described(model, table, config, words, checks)
            if words
            else LabelledPhotos(model, table, config)
        )
        with in_process() as executor:
            return source.directions(executor)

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
        """The attributes' directions in the photos' code. The result has `save(path)`.

        `labels` is a frame of any photos, with the model's photo column and a column for each of `attributes`.
        `words` describes others, as `{"smiling": ["a smiling person", "a serious person"]}`. Their checked labels
        are the filled cells of a column of that name, and the file of `checks` from `label`. `group` names a
        column of the frame, and `column` one of the model's several photo columns.
        """
        config = AuditConfig.parse({"attributes": listed(attributes), "seed": seed})
        return self._learned(*self._labels(labels, group, column), config, words, checks)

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
        """A page on which a person checks `count` of the photos for the `words`. The result has `save(path)`.

        The page saves a file of `checks`. Given one, it asks only what that leaves open.
        """
        source = self._described(*self._labels(X, group, column), AuditConfig(seed=seed), words, checks)
        with in_process() as executor:
            return source.sample(count, executor)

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
        """What the model does with each attribute and, given `y`, what gap the outcomes show.

        `attributes` are columns of X that label its photos, and `words` and `checks` are as for `directions`,
        unless those are given. `edits` such as "mirror" or "blur=2", the files of `overlays`, and the `edited`
        columns of X change the photos themselves.
        `threshold` is the largest tolerable effect, on the link scale. `settings` are any others of the `audit`
        section. The result has `verdict`, `findings`, a data frame, `record` and `save(path)`.
        """
        from naim_ray.analysis.audit.directions import Directions
        from naim_ray.analysis.paths.routes import frame_decoder
        from naim_ray.workflows.audit import audit_table

        model, table = self._model.focus(column), self._table(X, y, groups)
        named = {"attributes": listed(attributes) or None, "subgroups": listed(subgroups)}
        named |= {
            "edits": listed(edits),
            "overlays": tuple(
                map(str, [overlays] if isinstance(overlays, os.PathLike) else listed(overlays))
            ),
            "edited": listed(edited),
        }
        config = AuditConfig.parse(
            named | {"threshold": threshold, "output": self._output(output)} | settings
        )
        if directions is None and (attributes or words):
            labels = self._table(X, None, groups)
            labels.config = labels.config.replace(image=model.photo_block.column)
            directions, config = (
                self._learned(model, labels, config, words, checks),
                config.replace(attributes=None),
            )
        elif words or checks:
            raise InputError("Pass either directions, or words with any checks.")
        known = Directions.none(model) if directions is None else _directions(directions)
        with in_process() as executor:
            paint = frame_decoder(model) if config.filmstrips else None
            found = audit_table(model, known, table, config, executor.work, frame_decoder=paint)
        raise_warnings(table.notices)
        return found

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
        """The photo's effect along the straight line between two photos' codes, above the frames.

        The result has `curve`, a data frame, `frames` and `save(path)`, which writes a PNG file.
        """
        from naim_ray.analysis.paths import routes
        from naim_ray.report.filmstrip import Filmstrip

        model = self._model.focus(column)
        route = routes.interpolation(*_encoded(model, first, second), routes.checked(steps))
        return Filmstrip.of(model, route, model.output_index(self._output(output)), noise)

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
        """As `interpolate`, for one photo from absent to present, or by `strength` units along an attribute."""
        from naim_ray.analysis.paths import routes
        from naim_ray.report.filmstrip import Filmstrip

        model, known = self._model.focus(column), _directions(directions)
        known.check_model(model)
        (picture,), (code,) = _encoded(model, photo)
        AuditConfig.parse({"method": method, "strength": strength or 1})
        assert model.reference is not None
        route = known.strip(
            attribute, picture, code, routes.checked(steps), model.reference, method, strength
        )
        return Filmstrip.of(model, route, model.output_index(self._output(output)), noise)
