"""A fitted estimator's methods that return its effects as numbers."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from naim_ray.bundle.traits import Asked, TraitRecord
from naim_ray.data.images.cells import as_file, read_cell
from naim_ray.data.images.decoding import ImageError
from naim_ray.data.images.sources import opened_picture
from naim_ray.data.tables.text import find_name
from naim_ray.datasets.dataset import block_parts
from naim_ray.errors import InputError
from naim_ray.estimators.base import Base
from naim_ray.fitting.terms import describe
from naim_ray.report.contrast_words import contrast

if TYPE_CHECKING:
    from naim_ray.analysis.traits.one_photo import PhotoExplanation


@contextlib.contextmanager
def photo_file(photo: Any) -> Iterator[bytes]:
    """Yield the bytes of a photo, given as any cell may hold it. A fault in them becomes an `InputError`."""
    try:
        if not isinstance(cell := read_cell(photo), str):
            yield cell if isinstance(cell, bytes) else as_file(cell)
            return
    except ImageError as error:
        raise InputError(f"The photo {error}.") from None
    with opened_picture(cell) as content:
        yield content


class Effects(Base):
    def _breakdown(self, X: Any, prefix: str) -> pd.DataFrame:
        inputs = self._inputs(X)
        found = self.model_.breakdown(*inputs, traits=prefix == "trait:").filter(regex=f"^{prefix}")
        found.columns = [name.removeprefix(prefix) for name in found.columns]
        return found.set_axis(X.index) if isinstance(X, pd.DataFrame) else found

    def effects(self, X: Any) -> pd.DataFrame:
        """Return each row's effects, with one column for each term (`<term>:<class>` for a multiclass model).

        With `intercept_` they add up to the linear predictor.
        """
        return self._breakdown(X, "effect:")

    def contrast(self, column: str, a: Any, b: Any, output: Any = None) -> pd.Series:
        """Return the change in the prediction as a column goes from `a` to `b`, with its pairs averaged over the rows.

        `value`, with its 95 % interval from `low` to `high`, is in the target's units for a typical row, whose
        prediction goes from `start` to `end`. For a classifier these are probabilities, and `output` names a class.
        `effect`, `effect_low` and `effect_high` are on the link scale. The series' name says it all in words.
        """
        found = dict(contrast(self._model, column, a, b, self._output(output)))
        return pd.Series(found, name=found.pop("sentence"), dtype=float)

    def trait_effects(self, X: Any) -> pd.DataFrame:
        """Return one column for each trait, and `rest`. They add up to the photo's column of `effects(X)`."""
        self._model.known_traits()
        return self._breakdown(X, "trait:")

    def explain_photo(self, photo: Any, column: str | None = None, output: Any = None) -> "PhotoExplanation":
        """Explain one photo. The result has `record` (effect, rank, traits and map), `overlay()`, and similar photos.

        `photo` is anything that a cell may hold. `column` names one of several photo columns, and `output` a class.
        """
        from naim_ray.analysis.traits.one_photo import PhotoExplainer

        model = self._model.focus(column)
        explain, index = PhotoExplainer(model), model.output_index(None if output is None else str(output))
        with photo_file(photo) as content:
            return explain(content, model.reading(), index)

    @property
    def traits_(self) -> pd.DataFrame:
        """A data frame of the traits.

        Effects are on the link scale: from absent to present if `two_valued`, and otherwise per standard deviation.
        """
        records = self.model_.traits.findings["traits"] if self.model_.traits else []
        first = ["name", "effect", "low", "high", "confirmed"]
        return pd.DataFrame(records, columns=list(dict.fromkeys([*first, *TraitRecord.__annotations__])))

    @property
    def asked_(self) -> pd.DataFrame:
        """A data frame of your own phrases, with each one's effect and interval, or its `reason` for none."""
        entries = self.model_.traits.findings["asked"] if self.model_.traits else []
        return pd.DataFrame(entries, columns=list(Asked.__annotations__))

    def parts(self, X: Any, term: str, output: Any = None) -> pd.DataFrame:
        """Split the effect of a text by word, or of a list of photos by photo, into `row`, `part` and `effect`.

        `row` is the position in X. A row's parts add up to its `effects(X)[term]`. `output` names a class.
        """
        dataset, model = self._dataset(X), self.model_
        known = [block.name for block in model.schema.blocks if block.kind in ("text", "images")]
        name = find_name(term, known, "The model", "text or list of photos")
        return block_parts(model, dataset, name, model.output_index(None if output is None else str(output)))

    @property
    def intercept_(self) -> float | np.ndarray:
        intercept = self.model_.additive.intercept
        return float(intercept[0]) if len(intercept) == 1 else intercept

    @property
    def term_importances_(self) -> pd.Series:
        """Each term's share of all terms' variance."""
        terms = describe(self.model_.additive)["terms"]
        return pd.Series({term["name"]: term["importance"] for term in terms})
