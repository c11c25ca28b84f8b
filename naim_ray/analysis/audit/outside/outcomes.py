"""What is known of each row beside its score: the model's decision, and the true outcome."""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import Binary
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.labels import describe_attribute
from naim_ray.analysis.audit.outside.record import Outcome
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.errors import InputError
from naim_ray.stats.glm import Glm
from naim_ray.stats.links import sigmoid

_EVEN_ODDS = 0.5


def read_decisions(table: Table, name: str) -> np.ndarray:
    """Return 1 for each selected row, 0 for any other, and NaN where the cell is empty."""
    cells = table.cells(name)
    if (
        len(cells.levels()) > 1
        and (found := describe_attribute(table, name)).kind == "binary"
        and not found.levels
    ):
        return found.read(table)
    try:
        return cells.booleans()
    except InputError as error:
        raise InputError(
            f"{error} Write a decision as 1 or yes if the row was selected, and else as 0 or no."
        ) from None


@dataclass(frozen=True)
class Truth:
    column: str
    values: np.ndarray
    """[n]: the outcome, or 0 and 1 if it has classes. It is NaN where unknown."""
    positive: str | None

    @classmethod
    def of(cls, table: Table, output: str | None) -> "Truth | None":
        """Read the table's target. `output` names the class that the scores are for."""
        if not table.config.target:
            return None
        cells = table.cells(table.config.target)
        is_named = cells.name in map(table.find, table.config.categorical)
        if is_named or cells.kind() == "categorical":
            levels = cells.levels()
            if len(levels) > 2 or not output or match_name(output, levels):
                if not output:
                    raise InputError(
                        f'Name the class of "{cells.name}" that the scores are for, with --class: '
                        f"{', '.join(levels[:20])}."
                    )
                positive, index = (
                    find_name(output, levels, table.label, "class"),
                    cells.indices(levels, np.nan),
                )
                return cls(
                    cells.name, np.where(np.isnan(index), np.nan, index == levels.index(positive)), positive
                )
            raise InputError(f'"{cells.name}" has no class "{output}". Write its cells as 1 and 0 instead.')
        attribute = describe_attribute(table, cells.name)
        return cls(cells.name, attribute.read(table), "true" if attribute.kind == "binary" else None)

    def take(self, rows: np.ndarray) -> "Truth":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Judged:
    """A model's `scores` [n], of which none is missing, with what they can be compared to."""

    scores: np.ndarray
    decisions: np.ndarray | None
    truth: Truth | None
    cut_off: float | None

    @classmethod
    def of(
        cls, scores: np.ndarray, decisions: np.ndarray | None, truth: Truth | None, config: AuditConfig
    ) -> "Judged":
        cut_off = config.cut_off
        if cut_off is not None:
            decisions = (scores >= cut_off) * 1.0
        elif decisions is None and set(np.unique(scores)) == {0, 1}:
            decisions = scores
        return cls(scores, decisions, truth, cut_off)

    @property
    def is_comparable(self) -> bool:
        """Whether the scores are on the outcome's own scale, as probabilities are."""
        are_probabilities = bool(np.all((self.scores >= 0) & (self.scores <= 1)))
        return self.truth is not None and (self.truth.positive is None or are_probabilities)

    @property
    def predicted(self) -> np.ndarray | None:
        """For an outcome with classes: 1 where the model predicts the positive one, if that can be told."""
        if self.truth is None or self.truth.positive is None:
            return None
        if self.decisions is None and self.is_comparable:
            return (self.scores >= _EVEN_ODDS) * 1.0
        return self.decisions

    def errors(self) -> np.ndarray:
        """Return the size of each row's error [n]. Scores that are no probabilities are first turned into some."""
        assert self.truth is not None
        y, scores = self.truth.values, self.scores
        if not self.is_comparable and (known := ~np.isnan(y)).any():
            family, none = Binary(AdditiveConfig(), 2, {}), np.zeros(len(y))
            fitted = Glm(family, scores[known, None], y[known], none[known], 1 + none[known])
            scores = sigmoid(fitted.linear_predictor(scores[:, None], none)[:, 0])
        return np.asarray(np.abs(y - scores))

    def outcome(self) -> Outcome | None:
        if self.truth is None or np.isnan(self.truth.values).all():
            return None
        what = "the score" if self.is_comparable else "the probability that the score implies"
        by_odds = self.decisions is None and self.predicted is not None
        return {
            "column": self.truth.column,
            "positive": self.truth.positive,
            "error": f"the distance between {what} and {self.truth.column}",
            "mean_error": float(np.nanmean(self.errors())),
            "cut_off": _EVEN_ODDS if by_odds else self.cut_off,
        }
