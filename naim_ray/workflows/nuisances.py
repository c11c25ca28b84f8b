"""Cross-fitted predictions of the outcome and of each regressor, which serve an estimate as learned controls."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import Gaussian
from naim_ray.additive.rows import slices
from naim_ray.analysis.estimates.variables import Variable
from naim_ray.datasets.dataset import Dataset
from naim_ray.errors import InputError
from naim_ray.fitting.stored import Fit, at_least_a_column
from naim_ray.randomness import stream
from naim_ray.workflows.executor import Executor

FOLDS = 5


@dataclass(frozen=True)
class Nuisances:
    dataset: Dataset
    config: AdditiveConfig
    plain: Sequence[Variable]
    """The controls that the regression holds itself. The fits see them, but their own effects are left out again."""
    regressors: np.ndarray
    executor: Executor

    @property
    def folds(self) -> np.ndarray:
        """Each row's fold [n]. No group lies in two."""
        settings, group = self.dataset.table.config, self.dataset.rows.group_numbers()
        if group.max() + 1 < 2 * (count := settings.folds or FOLDS):
            raise InputError(
                f"Learning the controls needs {2 * count} groups, and there are {group.max() + 1}."
            )
        return np.asarray(stream(settings.seed, "folds").permutation(group.max() + 1)[group] % count)

    def predicted(self, left_out: Collection[str]) -> np.ndarray:
        """Return [n, 1 + q]: the outcome's linear predictor and the regressors, from all blocks but those `left_out`.

        Each row is predicted by fits without its fold. Their intercepts are left out, because the mean of the other
        folds falls as a row's own value rises.
        """
        dataset, folds, fits = self.dataset, self.folds, []
        rows = replace(
            dataset.rows, x=np.column_stack([dataset.rows.x, *(each.values for each in self.plain)])
        )
        columns = [*dataset.schema.columns, *(each.column for each in self.plain)]
        # A weak confounder is better shrunk than pruned.
        config = self.config.replace(prune=False)
        of_regressor = AdditiveConfig(family=Gaussian.name, prune=False, pairs=config.pairs, seed=config.seed)
        for fold in np.unique(folds):
            known = rows.take(folds != fold)
            fits.append(Fit(columns, known, None, config, len(dataset.schema.classes), dataset.inputs))
            for values in self.regressors[folds != fold].T:
                fits.append(
                    Fit(columns, replace(known, y=values, offset=None), None, of_regressor, 0, dataset.inputs)
                )
        models = iter(self.executor.fit([each.without(left_out) for each in fits]))
        found, own_terms = (
            np.zeros((len(rows), 1 + self.regressors.shape[1])),
            [each.name for each in self.plain],
        )
        for fold in np.unique(folds):
            inside = np.flatnonzero(folds == fold)
            for column, model in zip(found.T, models, strict=False):
                is_learned = ~np.isin(model.term_names, own_terms)
                for part in (inside[each] for each in slices(len(inside))):
                    new = rows.take(part)
                    column[part] = model.effects(at_least_a_column(new.x), new.codes)[:, is_learned, 0].sum(
                        axis=1
                    )
        return found
