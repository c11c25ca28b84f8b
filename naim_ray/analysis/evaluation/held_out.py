"""Predictions for rows that a fit never saw, and what each photo, text or code column adds to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from naim_ray.additive.families import Family
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.boosting import boosted_eta
from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.analysis.evaluation.gain import loss_removed, refit_variance
from naim_ray.analysis.evaluation.kernels import kernel_eta, suits_a_kernel
from naim_ray.analysis.evaluation.quality import Quality, measure
from naim_ray.analysis.evaluation.scoring import describe_fit, rival, scores
from naim_ray.analysis.evaluation.subgroups import subgroups_by_column
from naim_ray.bundle.about import Gain, Metrics, Rival, Scores
from naim_ray.bundle.model import Model
from naim_ray.data.blocks import Block
from naim_ray.data.splits.assignment import SPLIT_NAMES, TEST
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.fitting.stored import at_least_a_column

LeftOut = frozenset[str]
"""The names of the blocks that a fit leaves out."""
NOTHING: LeftOut = frozenset()
_MOST_CLASSES, _FEWEST_GROUPS = 30, 30  # for a black box


def photo_terms(blocks: Sequence[Block]) -> LeftOut:
    return frozenset(block.name for block in blocks if block.is_photo)


def ablations(blocks: Sequence[Block]) -> list[LeftOut]:
    """Return the fits that the gains need: the full one, one without each block, and one without all photos."""
    return list(dict.fromkeys([NOTHING, *(frozenset([block.name]) for block in blocks), photo_terms(blocks)]))


@dataclass(frozen=True)
class HeldOut:
    is_test: np.ndarray
    """A mask over all the rows."""
    etas: dict[LeftOut, np.ndarray]
    """The linear predictor [test rows, k] of each fit."""
    refit: dict[LeftOut, float] = field(default_factory=dict)
    """For each fit, the `refit_variance` of its loss relative to the full fit's."""
    parameters: dict[LeftOut, dict[str, float]] = field(default_factory=dict)
    """Each fit's own parameters of the family, averaged over the folds. Deviances share the model's."""

    @classmethod
    def of(
        cls, model: Model, tests: Sequence[tuple[SplitDataset, Mapping[LeftOut, AdditiveModel]]]
    ) -> "HeldOut":
        """Collect the test predictions of each split's fits. No row may be a test row of two splits."""
        count = len(tests[0][0].sides)
        is_test = np.zeros(count, dtype=bool)
        etas = {left_out: np.zeros((count, model.additive.outputs)) for left_out in tests[0][1]}
        refit = dict.fromkeys(etas, 0.0)
        for split, fitted in tests:
            rows, own = split.rows(TEST), split.sides == TEST
            x, codes = at_least_a_column(rows.x), model.apply_eraser(rows.codes)
            for left_out, additive in fitted.items():
                etas[left_out][own] = additive.linear_predictor(x, codes, rows.offset)
            groups = len(np.unique(np.asarray(split.dataset.rows.group)[~own]))
            loss = float(model.additive.loss(rows.y, etas[NOTHING][own]).mean())
            for left_out, additive in fitted.items():
                refit[left_out] += refit_variance(fitted[NOTHING], additive, groups, loss) / len(tests)
            is_test |= own
        parameters = {
            left_out: pd.DataFrame([fitted[left_out].family_parameters for _, fitted in tests])
            .mean()
            .to_dict()
            for left_out in (etas if model.additive.family.is_log_likelihood else ())
        }
        return cls(is_test, {left_out: eta[is_test] for left_out, eta in etas.items()}, refit, parameters)

    def rows(self, split: SplitDataset) -> Rows:
        """Return the test rows. Where whole areas were held out, those are their groups."""
        group = split.dataset.rows.group if split.areas is None else split.areas
        return replace(split.dataset.rows, codes={}, group=group).take(self.is_test)

    def _scorer(self, model: Model, left_out: LeftOut = NOTHING) -> AdditiveModel:
        own = self.parameters.get(left_out)
        return replace(model.additive, family_parameters=own) if own else model.additive

    def losses(self, model: Model, rows: Rows, left_out: LeftOut = NOTHING) -> np.ndarray:
        """Return one fit's loss [n] in the test `rows`."""
        return self._scorer(model, left_out).loss(rows.y, self.etas[left_out])

    def scores(self, model: Model, rows: Rows, left_out: LeftOut = NOTHING) -> Scores:
        return scores(self._scorer(model, left_out), rows, self.etas[left_out])

    def by_row(self, model: Model, split: SplitDataset, numbers: pd.Index) -> pd.DataFrame:
        """Return the content of `rows.parquet` for the input rows with these `numbers`."""
        used, response = split.dataset.table.frame.index, self._scorer(model).response(self.etas[NOTHING])
        names = np.array(SPLIT_NAMES)[np.where(self.is_test, TEST, split.sides)]
        frame = pd.DataFrame({"side": names, "group": split.dataset.rows.group}, used).astype(
            {"group": "Int64"}
        )
        if split.folds is not None:
            frame["fold"] = pd.Series(split.folds + 1, used, "Int64")
        frame = frame.join(pd.DataFrame(model.predictions(response), used[self.is_test]))
        return frame.reindex(numbers).fillna({"side": "left out"}).rename_axis("row").reset_index()

    def _rival(
        self, model: Model, split: SplitDataset, predict: Callable[[SplitDataset, Rows, Family], np.ndarray]
    ) -> Rival | None:
        """Compare with a black box. Return None if the rows are too few for one, or the classes too many."""
        family = model.additive.family.of_rivals
        eta, groups = np.zeros((len(split.sides), family.outputs)), split.counts()["groups"]
        if groups["train"] < _FEWEST_GROUPS or groups["validation"] < 2 or eta.shape[1] > _MOST_CLASSES:
            return None
        for test in split.tests():
            rows = replace(test.dataset.rows, codes=model.apply_eraser(test.dataset.rows.codes))
            eta[test.sides == TEST] = predict(test, rows, family)
        return rival(self._scorer(model), self.rows(split), self.etas[NOTHING], eta[self.is_test])

    def _quality(self, model: Model, split: SplitDataset, config: EvaluationConfig) -> Quality:
        """Measure the test rows. Under cross-validation they calibrated the intervals, so coverage is left out."""
        columns = subgroups_by_column(split.dataset.table, config)
        parts = {name: (members[self.is_test], values) for name, (members, values) in columns.items()}
        rows, eta, classes = self.rows(split), self.etas[NOTHING], model.schema.classes
        return measure(self._scorer(model), classes, rows, eta, parts, config.threshold, split.folds is None)

    def metrics(self, model: Model, split: SplitDataset, settings: EvaluationConfig) -> Metrics:
        """Return the content of `metrics.json`."""
        additive, test, config = model.additive, self.rows(split), split.dataset.table.config
        losses = {left_out: self.losses(model, test, left_out) for left_out in self.etas}

        def gain(left_out: LeftOut) -> Gain:
            metric, refit = additive.family.metric, self.refit[left_out]
            return loss_removed(losses[left_out], losses[NOTHING], test, metric, refit, split.folds)

        photos = photo_terms(model.schema.blocks)
        has_kernel = settings.boosting and suits_a_kernel(split, additive.family)
        return {
            **describe_fit(model),
            "split": "column"
            if config.split
            else "time"
            if config.time
            else "group"
            if split.areas is None
            else "area",
            "folds": config.folds,
            **split.counts(),
            "test": self.scores(model, test),
            "test_without_image": self.scores(model, test, photos) if photos else None,
            "image_gain": gain(photos) if photos else None,
            "gains": {block.column: gain(frozenset([block.name])) for block in model.schema.blocks},
            "boosting": self._rival(model, split, boosted_eta) if settings.boosting else None,
            "kernel_machine": self._rival(model, split, kernel_eta) if has_kernel else None,
            "quality": self._quality(model, split, settings),
        }
