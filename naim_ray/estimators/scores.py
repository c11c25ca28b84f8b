"""How well a fitted estimator predicts: on new rows, beside another model, and by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.data.tables.frame_settings import keep_split_of_training
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.estimators.base import Base, in_process, listed, with_column
from naim_ray.estimators.row_order import in_order_of, warn_of_other_order
from naim_ray.report.config import ReportConfig

if TYPE_CHECKING:
    from naim_ray.workflows.compare import Comparison
    from naim_ray.workflows.evaluate import Evaluation
    from naim_ray.workflows.tested import Tested

Cuts = Mapping[str, Sequence[float]] | None
_FOLDS = 5


def _with_subgroups(table: Table, X: Any, by: Any) -> tuple[Table, tuple[str, ...]]:
    """Return the table with the columns of subgroups, and their names. `by` names columns or holds their values."""
    if by is None or isinstance(by, str) or (isinstance(by, list | tuple) and len(by) < len(table)):
        return table, listed(by)
    given = by if isinstance(by, pd.DataFrame | Mapping) else {getattr(by, "name", None) or "subgroup": by}
    frame, names = table.frame, []
    for name, values in given.items():
        names.append(f"{name} (given)" if table.has(str(name)) else str(name))
        frame = with_column(frame, names[-1], in_order_of(X, values, "by"))
    return replace(table, frame=frame), tuple(names)


class Scores(Base):
    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Any = None,
        cuts: Cuts = None,
        threshold: float = 0.5,
        groups: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        photos: bool = True,
    ) -> "Evaluation":
        """Score the model on rows that `fit` did not see, with intervals, and compare it with a constant.

        The report also shows calibration, and a classifier's ROC curve and confusion matrix. `by` repeats all this for
        subgroups: it names columns of X, or is a series or frame of its own. `cuts` such as `{"age": [45, 65]}` divide
        a numeric column, and `threshold` is the probability that counts as yes. The result has `scores` (a data frame),
        `metrics` and `save(path)`.
        """
        from naim_ray.workflows.evaluate import evaluate

        warn_of_other_order(X, y=y, groups=groups, sample_weight=sample_weight, offset=offset)
        table, names = _with_subgroups(self._table(X, y, groups), X, by)
        config = EvaluationConfig.parse({"by": names, "cuts": cuts or {}, "threshold": threshold})
        with in_process() as executor:
            dataset = self._labelled(table, sample_weight, offset)
            return evaluate(self.model_, dataset, executor, config, ReportConfig(photos=photos))

    def _response_of(self, other: Any, X: Any, offset: Any) -> np.ndarray:
        """Return the other model's predictions [n, outputs]."""
        if isinstance(other, Base):
            return other._response(X, offset)
        if not self.model_.schema.classes:
            return np.asarray(other.predict(X) if hasattr(other, "predict") else other, float).reshape(-1, 1)
        if hasattr(other, "classes_") and not np.array_equal(other.classes_, self.classes_):
            raise InputError("The two models predict different classes.")
        if hasattr(other, "predict") and not hasattr(other, "predict_proba"):
            raise InputError(f"{type(other).__name__} gives no probabilities, which the log loss needs.")
        found = np.asarray(other.predict_proba(X) if hasattr(other, "predict") else other, float)
        return found if self.model_.listed_classes else found.reshape(len(found), -1)[:, -1:]

    def compare(
        self,
        other: Any,
        X: Any,
        y: Any = None,
        *,
        name: str | None = None,
        groups: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> "Comparison":
        """Compare this model with another on the same rows, with an interval for the difference in this model's loss.

        `other` is a fitted estimator of any library, or its predictions, which for classes are probabilities. The
        result has `scores`, `record` and `save(path)`.
        """
        from naim_ray.workflows.compare import check_comparable, compare

        model = other._model if isinstance(other, Base) else None
        if model:
            check_comparable(self._model, model)
        found = self.evaluate(X, y, groups=groups, sample_weight=sample_weight, offset=offset)
        other = in_order_of(X, other, "other")
        response, count = self._response_of(other, X, offset), len(self._table(X))
        if len(response) != count:
            raise InputError(
                f"The other model gives {len(response):,} predictions for the {count:,} rows of X."
            )
        is_foreign = hasattr(other, "predict") and not model
        name = name or (type(other).__name__ if is_foreign else "the other model")
        return compare(found, name, response[found.dataset.table.frame.index.to_numpy() - 1], model)

    def cross_validate(
        self,
        X: Any,
        y: Any = None,
        *,
        folds: int | Literal["auto"] | None = "auto",
        by: Any = None,
        cuts: Cuts = None,
        groups: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> "Tested":
        """Measure what `naim train` measures, from new fits with this model's settings. The model does not change.

        The figures are what each photo and text adds, and the loss compared with a constant and with black boxes.
        By default there are five folds. With `folds=None` one test set is held out, which is quicker. That is also the
        default for a model with a `time` or `split` column, which then chooses the test rows. The result has `gains`,
        `scores`, the held-out predictions as `rows`, and `save(path)`.
        """
        from naim_ray.workflows.tested import Tested
        from naim_ray.workflows.train import train

        warn_of_other_order(X, y=y, groups=groups, sample_weight=sample_weight, offset=offset)
        table, names = _with_subgroups(self._table(X, y, groups), X, by)
        trained = self.model_.data
        if folds == "auto":
            is_ordered = (column := trained.time or trained.split) and table.has(column)
            folds = None if is_ordered else _FOLDS
        keep_split_of_training(table, trained, folds)
        plan = replace(
            self._refit(self._labelled(table, sample_weight, offset)),
            traits=TraitsConfig(enabled=False),
            evaluation=EvaluationConfig.parse({"by": names, "cuts": cuts or {}}),
        )
        plan.check()
        with in_process() as executor:
            index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(table))
            return Tested(train(plan, executor), index)
