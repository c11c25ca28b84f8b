"""What a fitted estimator does with a visual attribute: directions, audits, and paths through image space."""

from typing import TYPE_CHECKING, Any

import numpy as np

from naim_ray.audit.config import AuditConfig, Method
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
    from naim_ray.audit.directions import Directions
    from naim_ray.audit.report import Audit
    from naim_ray.report.filmstrip import Filmstrip
    from naim_ray.report.paths import Noise


def _directions(given: "Directions | storage.PathLike") -> "Directions":
    from naim_ray.audit.directions import Directions

    return given if isinstance(given, Directions) else Directions.load(given)


def _encoded(model: Model, *photos: Any) -> tuple[np.ndarray, np.ndarray]:
    pictures = []
    for photo in photos:
        with photo_file(photo) as content:
            pictures.append(model.image_info.picture(content, model.reading())[0])
    return np.stack(pictures), model.encoder.encode(np.stack(pictures))


class Audits(Base):
    def directions(
        self,
        labels: Any,
        attributes: Names,
        *,
        group: str | None = None,
        column: str | None = None,
        seed: int = 0,
    ) -> "Directions":
        """The attributes' directions in the photos' code. The result has `save(path)`.

        `labels` is a frame of any photos, with the model's photo column and a column for each attribute.
        `group` names a column of it, and `column` one of the model's several photo columns.
        """
        from naim_ray.workflows.labelled_photos import LabelledPhotos

        model, frame = self._model.focus(column), from_native(labels, frozenset())
        if frame is None:
            raise InputError(
                "The labels must be a data frame, with a column of photos and one for each attribute."
            )
        reading = model.reading(
            DataConfig.parse({"group": group, "image_folder": (self.data or {}).get("image_folder")})
        )
        table = Table.of(
            frame, reading.replace(image=model.photo_block.column, text=(), codes=()), "The labels"
        )
        with in_process() as executor:
            config = AuditConfig.parse({"attributes": listed(attributes), "seed": seed})
            return LabelledPhotos(model, table, config).directions(executor)

    def audit(
        self,
        X: Any,
        y: Any = None,
        *,
        attributes: Names = None,
        directions: "Directions | storage.PathLike | None" = None,
        threshold: float | None = None,
        subgroups: Names = None,
        groups: Any = None,
        output: Any = None,
        column: str | None = None,
        **settings: Any,
    ) -> "Audit":
        """What the model does with each attribute and, given `y`, what gap the outcomes show.

        `attributes` are columns of X that label its photos, unless `directions` were learned from others.
        `threshold` is the largest tolerable effect, on the link scale. `settings` are any others of the `audit`
        section. The result has `verdict`, `findings`, a data frame, `record` and `save(path)`.
        """
        from naim_ray.report.paths import frame_decoder
        from naim_ray.workflows.audit import audit_table
        from naim_ray.workflows.labelled_photos import LabelledPhotos

        model, table = self._model.focus(column), self._table(X, y, groups)
        named = {"attributes": listed(attributes) or None, "subgroups": listed(subgroups)}
        config = AuditConfig.parse(
            named | {"threshold": threshold, "output": self._output(output)} | settings
        )
        with in_process() as executor:
            if directions is None:
                if not attributes:
                    raise InputError(
                        "Name the columns of X that label the photos with attributes=, or pass directions=."
                    )
                labels = self._table(X, None, groups)
                labels.config = labels.config.replace(image=model.photo_block.column)
                directions = LabelledPhotos(model, labels, config).directions(executor)
            paint = frame_decoder(model) if config.filmstrips else None
            found = audit_table(
                model, _directions(directions), table, config, executor.work, frame_decoder=paint
            )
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
        from naim_ray.report import paths
        from naim_ray.report.filmstrip import Filmstrip

        model = self._model.focus(column)
        route = paths.interpolation(*_encoded(model, first, second), paths.checked(steps))
        return Filmstrip.of(model, route, model.output_index(self._output(output)), noise)

    def manipulate(
        self,
        photo: Any,
        directions: "Directions | storage.PathLike",
        attribute: str,
        steps: int = 10,
        *,
        strength: float = 1.0,
        method: Method = "calibrated",
        noise: "Noise" = "inverted",
        output: Any = None,
        column: str | None = None,
    ) -> "Filmstrip":
        """As `interpolate`, for one photo that moves `strength` units along an attribute."""
        from naim_ray.report import paths
        from naim_ray.report.filmstrip import Filmstrip

        model, known = self._model.focus(column), _directions(directions)
        known.check_model(model)
        (picture,), (code,) = _encoded(model, photo)
        config = AuditConfig.parse({"method": method, "strength": strength})
        route = known.route(
            attribute, picture, code, paths.checked(steps), method=config.method, strength=config.strength
        )
        return Filmstrip.of(model, route, model.output_index(self._output(output)), noise)
