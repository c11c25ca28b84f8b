"""A fitted estimator's methods that return a changed copy of it, or export it. The estimator itself never changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from naim_ray.additive.edits import Edit
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.data.tables.frame_settings import keep_split_of_training
from naim_ray.estimators.base import Base, Names, in_process, listed
from naim_ray.estimators.row_order import warn_of_other_order
from naim_ray.io import storage

if TYPE_CHECKING:
    from naim_ray.workflows.train import Plan


class Changes(Base):
    def _plan(self, X: Any, y: Any, groups: Any) -> "Plan":
        """Return the plan of new fits to these rows, which holds out rows as training did."""
        warn_of_other_order(X, y=y, groups=groups)
        keep_split_of_training(table := self._table(X, y, groups), self.model_.data)
        return self._refit(self._labelled(table))

    def edit(
        self,
        term: str,
        action: str,
        *,
        reason: str,
        X: Any = None,
        y: Any = None,
        low: Any = None,
        high: Any = None,
        levels: str | Sequence[Any] | None = None,
        amount: float | str | None = None,
        output: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> Self:
        """Return a new estimator with one term changed. It records its parent and the `reason`.

        `action` is "flatten", "shift", "smooth", "straighten" or "remove". `low` and `high`, or `levels`, confine it to
        a part of the term. A shift's `amount` is on the link scale, or a text such as "-5%". Held-out rows `X` and `y`
        measure the change in loss, and calibrate the new prediction intervals.
        """
        from naim_ray.workflows.edit import edit_model

        given = {"low": low, "high": high, "levels": levels, "amount": amount, "output": self._output(output)}
        change = Edit.parse({"term": term, "action": action, **given})
        warn_of_other_order(X, y=y, groups=groups, sample_weight=sample_weight, offset=offset)
        dataset = None if X is None else self._labelled(self._table(X, y, groups), sample_weight, offset)
        with in_process() as executor:
            return self._with_model(edit_model(self.model_, change, reason, dataset, executor))

    @property
    def edits_(self) -> pd.DataFrame:
        """A data frame of the edits so far: each one's `reason`, `parent`, and held-out loss `before` and `after`."""
        edits = self.model_.about.get("edits", [])
        records = [each | {"edit": Edit.parse(each["edit"]).in_words()} for each in edits]
        columns = ["edit", "reason", "before", "after", "rows", "parent", "created"]
        return pd.DataFrame(records, columns=columns)

    def remedy(
        self,
        X: Any,
        y: Any = None,
        *,
        attributes: Names,
        groups: Any = None,
        output: Any = None,
        column: str | None = None,
        erasure: str = "auto",
    ) -> Self:
        """Return a new estimator, fitted with the `attributes` erased from the photos' code. They are columns of X.

        A test set is held out. The new estimator's `remedy_` says what the remedy cost there and what it left, compared
        with a plain fit to the same rows.
        """
        from naim_ray.workflows.remedy import RemedyPlan, check_remediable, remedy
        from naim_ray.workflows.train import train

        check_remediable(self._model)
        settings = {"attributes": listed(attributes), "output": self._output(output), "erasure": erasure}
        plan = RemedyPlan(self._plan(X, y, groups), AuditConfig.parse(settings))
        with in_process() as executor:
            before = train(replace(plan.refit, traits=TraitsConfig(enabled=False)), executor).model
            trained, record = remedy(before.focus(column), plan, executor)
        other = self._with_model(trained.model)
        other.remedy_ = record
        return other

    def find_traits(self, X: Any, y: Any = None, *, groups: Any = None, **settings: Any) -> Self:
        """Return a new estimator that predicts the same and holds the traits of these rows, usually the training rows.

        `settings` are those of the `traits` section, such as `phrases="mine.txt"`.
        """
        from naim_ray.workflows.train import add_traits

        _ = self._model.image_info  # refuses a model that has no photos
        plan = replace(self._plan(X, y, groups), traits=TraitsConfig.parse(settings))
        plan.check()
        with in_process() as executor:
            return self._with_model(add_traits(self.model_, plan, executor))

    def rename_traits(self, names: Mapping[str, str]) -> Self:
        """Return a new estimator with renamed traits. `names` maps old names to new ones."""
        other = self._with_model(self._model)
        other.model_.traits = self.model_.known_traits().renamed(dict(names))
        return other

    def export(self, path: storage.PathLike) -> None:
        """Write the whole model to a `.onnx` file, or its terms as a table to a `.csv` or `.parquet` file."""
        from naim_ray.export.files import write_export

        write_export(self._model, path)

    def onnx_inputs(self, X: Any, offset: Any = None) -> dict[str, np.ndarray]:
        """Return the inputs of the exported graph for these rows: parsed columns and prepared pictures."""
        from naim_ray.export.feeds import feeds

        return feeds(self._model, self._dataset(X, offset))

    def term_table(self) -> pd.DataFrame:
        """Return every term's effects and bands, as `export` writes them."""
        from naim_ray.export.term_table import term_table

        return term_table(self._model)
