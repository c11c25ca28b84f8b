"""Predictions for rows that a fit never saw, and what each photo, text or code column adds to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation import boosting
from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.analysis.evaluation.gain import loss_removed, refit_variance
from naim_ray.analysis.evaluation.quality import Quality, measure
from naim_ray.analysis.evaluation.scoring import describe_fit, rival, scores
from naim_ray.analysis.evaluation.subgroups import subgroups_by_column
from naim_ray.bundle.about import Gain, Metrics, Rival
from naim_ray.bundle.model import Model
from naim_ray.data.blocks import Block
from naim_ray.data.splits.assignment import SIDES, TEST
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.fitting.stored import at_least_a_column

LeftOut = frozenset[str]
"""The blocks that a fit lacks."""
NOTHING: LeftOut = frozenset()


def photo_terms(blocks: Sequence[Block]) -> LeftOut:
    return frozenset(block.name for block in blocks if block.is_photo)


def ablations(blocks: Sequence[Block]) -> list[LeftOut]:
    """The fits that the gains need: the whole one first, then one without each block, and without all photos."""
    return list(dict.fromkeys([NOTHING, *(frozenset([block.name]) for block in blocks), photo_terms(blocks)]))


@dataclass(frozen=True)
class HeldOut:
    is_test: np.ndarray
    """A mask over all the rows."""
    links: dict[LeftOut, np.ndarray]
    """[test rows, k]."""
    refit: dict[LeftOut, float] = field(default_factory=dict)
    """The variance that other training rows would give to the log of each fit's loss over the whole one's."""

    @classmethod
    def of(
        cls, model: Model, tests: Sequence[tuple[SplitDataset, Mapping[LeftOut, AdditiveModel]]]
    ) -> "HeldOut":
        """From each split's fits. No row is a test row twice."""
        count = len(tests[0][0].sides)
        is_test = np.zeros(count, dtype=bool)
        links = {left_out: np.zeros((count, model.additive.outputs)) for left_out in tests[0][1]}
        refit = dict.fromkeys(links, 0.0)
        for split, fitted in tests:
            rows, own = split.rows(TEST), split.sides == TEST
            x, codes = at_least_a_column(rows.x), model.seen(rows.codes)
            for left_out, additive in fitted.items():
                links[left_out][own] = additive.link(x, codes, rows.offset)
            groups = len(np.unique(np.asarray(split.dataset.rows.group)[~own]))
            loss = float(model.additive.loss(rows.y, links[NOTHING][own]).mean())
            for left_out, additive in fitted.items():
                refit[left_out] += refit_variance(fitted[NOTHING], additive, groups, loss) / len(tests)
            is_test |= own
        return cls(is_test, {left_out: link[is_test] for left_out, link in links.items()}, refit)

    def rows(self, split: SplitDataset) -> Rows:
        return replace(split.dataset.rows, codes={}).take(self.is_test)

    def by_row(self, model: Model, split: SplitDataset, numbers: pd.Index) -> pd.DataFrame:
        """The content of `rows.parquet`, for the input rows of these `numbers`."""
        used, response = split.dataset.table.frame.index, model.additive.response(self.links[NOTHING])
        sides = np.array(SIDES)[np.where(self.is_test, TEST, split.sides)]
        frame = pd.DataFrame({"side": sides, "group": split.dataset.rows.group}, used).astype(
            {"group": "Int64"}
        )
        if split.folds is not None:
            frame["fold"] = pd.Series(split.folds + 1, used, "Int64")
        frame = frame.join(pd.DataFrame(model.predictions(response), used[self.is_test]))
        return frame.reindex(numbers).fillna({"side": "left out"}).rename_axis("row").reset_index()

    def _boosting(self, model: Model, split: SplitDataset) -> Rival | None:
        """None where the rows are too few to stop it early, or the classes too many for its time."""
        link, groups = np.zeros((len(split.sides), model.additive.outputs)), split.counts()["groups"]
        if (
            groups["train"] < boosting.FEWEST_GROUPS
            or groups["validation"] < 2
            or link.shape[1] > boosting.MOST_CLASSES
        ):
            return None
        for test in split.tests():
            rows = replace(test.dataset.rows, codes=model.seen(test.dataset.rows.codes))
            link[test.sides == TEST] = boosting.boosted_link(test, rows, model.additive.family)
        return rival(model.additive, self.rows(split), self.links[NOTHING], link[self.is_test])

    def _quality(self, model: Model, split: SplitDataset, config: EvaluationConfig) -> Quality:
        """Under cross-validation the model's own intervals have seen the rows, so their coverage is left out."""
        columns = subgroups_by_column(split.dataset.table, config)
        parts = {name: (members[self.is_test], values) for name, (members, values) in columns.items()}
        rows, link, classes = self.rows(split), self.links[NOTHING], model.schema.classes
        return measure(model.additive, classes, rows, link, parts, config.threshold, split.folds is None)

    def metrics(self, model: Model, split: SplitDataset, settings: EvaluationConfig) -> Metrics:
        """The content of `metrics.json`."""
        additive, test, config = model.additive, self.rows(split), split.dataset.table.config
        losses = {left_out: additive.loss(test.y, link) for left_out, link in self.links.items()}

        def gain(left_out: LeftOut) -> Gain:
            metric, refit = additive.family.metric, self.refit[left_out]
            return loss_removed(losses[left_out], losses[NOTHING], test, metric, refit, split.folds)

        photos = photo_terms(model.schema.blocks)
        return {
            **describe_fit(model),
            "split": "column" if config.split else "time" if config.time else "group",
            "folds": config.folds,
            **split.counts(),
            "test": scores(additive, test, self.links[NOTHING]),
            "test_without_image": scores(additive, test, self.links[photos]) if photos else None,
            "image_gain": gain(photos) if photos else None,
            "gains": {block.column: gain(frozenset([block.name])) for block in model.schema.blocks},
            "boosting": self._boosting(model, split) if settings.boosting else None,
            "quality": self._quality(model, split, settings),
        }
