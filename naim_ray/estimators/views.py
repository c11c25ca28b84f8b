"""A fitted estimator's methods that return summaries, charts and pages."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils import estimator_html_repr

from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.estimators.base import in_process
from naim_ray.estimators.effects import Effects, photo_file
from naim_ray.io import storage
from naim_ray.report.config import ReportConfig
from naim_ray.report.summary import Summary

if TYPE_CHECKING:
    from naim_ray.report.marks import Chart
    from naim_ray.report.one_row import OneRow
    from naim_ray.report.page import Page


def _as_rows(row: Any) -> tuple[Any, Any]:
    """Return one row as a table of rows, and its label if it has one."""
    if isinstance(row, pd.Series):
        return pd.DataFrame([row.to_dict()]), row.name
    if isinstance(row, pd.DataFrame):
        return row, next(iter(row.index), None)
    is_flat = isinstance(row, list | tuple | np.ndarray) and len(row) and np.isscalar(row[0])
    return [row] if is_flat or isinstance(row, Mapping) else row, None


class Views(Effects):
    def summary(self) -> Summary:
        """Summarise each term: its importance, effective degrees of freedom, evidence, and range of effects.

        The result prints as text and shows as a table. Its `terms` are the same figures as a data frame.
        """
        return Summary(self._model)

    def plot(
        self, term: str | Sequence[str] | None = None, output: Any = None, link: bool = False
    ) -> "Chart | Page":
        """Draw a term's effect, in the target's units and relative to a typical row.

        A column, a pair (`"lat & lon"` or `("lat", "lon")`) or a photo column gives an Altair chart. A trait gives a
        page with its photos, and a text gives a page with its words. Without a `term`, the page shows every effect.
        `output` names one class of several, and `link=True` draws on the link scale.
        """
        from naim_ray.report.plots import plot

        return plot(self._model, term, self._output(output), link)

    def report(
        self,
        path: storage.PathLike | None = None,
        X: Any = None,
        *,
        rows: Sequence[int] = (),
        output: Any = None,
        photos: bool = True,
    ) -> "Page":
        """Return the model's whole report, and write it to `path` if one is given.

        With `X`, it also shows photos of those rows, and breaks down the predictions of the rows at the positions
        `rows`. It prints the values of no other row. With `photos=False` it shows no photo at all.
        """
        from naim_ray.workflows.explain import explain, sample_of

        model = self._model
        numbers = tuple(int(position) + 1 for position in rows)  # a table numbers its rows from 1
        config = ReportConfig(photos=photos, output=self._output(output), rows=numbers)
        dataset = None if X is None else sample_of(model, self._table(X), config.rows)
        with in_process() as executor:
            page = explain(model, dataset, config, executor)[0]
        if path is not None:
            page.save(path)
        return page

    def explain(
        self, row: Any, *, output: Any = None, offset: float | None = None, photos: bool = True
    ) -> "OneRow":
        """Explain one prediction as a waterfall from a typical row, beside its photo. No other row's data is shown.

        `row` is a series, a dictionary, or a frame of one row. The result has `table`, `plot()` and `save(path)`.
        """
        from naim_ray.report.one_row import OneRow
        from naim_ray.report.row_sections import ReportRows

        model, (_, rows, label) = self._model, self._one_row(row)
        shown = ReportRows(model, self._dataset(rows, None if offset is None else [offset]))
        index = model.output_index(name) if (name := self._output(output)) else None
        return OneRow(shown, 0, index, photos, "This row" if label is None else f"Row {label}")

    def compare_photos(
        self, photos: Sequence[Any], row: Any = None, *, column: str | None = None, output: Any = None
    ) -> pd.DataFrame:
        """Compare the first of the `photos` with each other one, and return a frame with a row for each other one.

        `value` is the first photo's effect minus the other's, on the link scale, and `low` and `high` are its 95 %
        interval. `sentence` gives the named reasons, and a column `trait:NAME` each trait's part of the difference.
        `row` holds the values of the columns, which matter only if the photo has a pair with one of them.
        """
        from naim_ray.analysis.traits.comparing import PhotoComparer
        from naim_ray.report.photo_words import difference_sentence

        model, pictures = self._model.focus(column), []
        compare = PhotoComparer(model)
        if isinstance(photos, str | bytes | os.PathLike):
            raise InputError("compare_photos() takes a list of two or more photos.")
        for photo in photos:
            with photo_file(photo) as content:
                pictures.append(model.image_info.picture(content, model.reading())[0])
        names = [
            storage.name(each)
            if isinstance(each, str | os.PathLike) and len(str(each)) < 300
            else f"photo {number}"
            for number, each in enumerate(photos, 1)
        ]
        x = None if row is None else model.schema.encode(self._one_row(row)[0])
        found = compare(names, pictures, model.output_index(self._output(output)), x)
        return pd.DataFrame(
            {
                "against": each["name"],
                **each["difference"],
                "sentence": difference_sentence(model, found, each),
            }
            | {f"trait:{name}": part for name, part in each["traits"].items()}
            for each in found.against
        )

    def _one_row(self, row: Any) -> tuple[Table, Any, Any]:
        """Return one row as a table, as rows for any other method, and its label if it has one."""
        rows, label = _as_rows(row)
        if len(table := self._table(rows)) != 1:
            raise InputError(f"This takes one row, not {len(table):,}. Pass X.iloc[0], or use effects(X).")
        return table, rows, label

    def _repr_html_(self) -> str:
        fitted = self.summary()._repr_html_() if hasattr(self, "model_") else ""
        return str(estimator_html_repr(self) + fitted)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
