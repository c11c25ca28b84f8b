"""The fits of one split: the model itself, and the reduced models that its test figures need."""

from collections.abc import Sequence
from dataclasses import replace

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.held_out import LeftOut
from naim_ray.analysis.traits.alone import TraitsAlone
from naim_ray.bundle.eraser import Eraser, erased
from naim_ray.data.splits.assignment import TRAIN, VALIDATION, moments_of
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.fitting.stored import Fit
from naim_ray.workflows.executor import Executor

Tests = list[tuple[SplitDataset, dict[LeftOut, AdditiveModel]]]


def fit_for(split: SplitDataset, config: AdditiveConfig, eraser: Eraser | None = None) -> Fit:
    schema, table = split.dataset.schema, split.dataset.table
    time = moments_of(table) if table.config.time else None

    def rows_of(which: int) -> Rows:
        rows = replace(split.dataset.rows, time=time).take(split.sides == which)
        if split.control is not None:
            control = split.control[split.sides == which]
            offset = control if rows.offset is None else control + rows.offset
            rows = replace(rows, offset=offset, control=control)
        return replace(rows, codes=erased(rows.codes, schema.blocks, eraser))

    valid = rows_of(VALIDATION) if (split.sides == VALIDATION).any() else None
    fit = Fit(schema.columns, rows_of(TRAIN), valid, config, len(schema.classes), split.dataset.inputs)
    fit.check()
    return fit


def fit_and_test(
    fit: Fit,
    split: SplitDataset,
    eraser: Eraser | None,
    wanted: Sequence[LeftOut],
    executor: Executor,
    alone: Sequence[TraitsAlone] = (),
) -> tuple[AdditiveModel, Tests]:
    """Return the model of `fit`, and for each test set the `wanted` ablations. The first of those omits nothing.

    With `alone`, the photos are read through traits: for each fold those chosen without it, and last those chosen from
    all rows.
    """
    tests = list(split.tests())
    jobs: list[tuple[Fit, LeftOut, int]] = []
    if not tests or split.folds is not None:  # with one test set, that test's full fit is the model
        jobs.append((fit, frozenset(), -1))
    for fold, test in enumerate(tests):
        whole = fit
        if test is not split:
            whole = replace(fit_for(test, fit.config.replace(bands=False), eraser), intervals=False)
        jobs += [(whole, left_out, -1 if test is split else fold) for left_out in wanted]
    narrowed = [(alone[fold].narrow(whole) if alone else whole, left_out) for whole, left_out, fold in jobs]
    fits = [whole.without(left_out) if left_out else whole for whole, left_out in narrowed]
    fitted = executor.fit(fits)
    if alone:
        fitted = [alone[fold].widen(each, whole) for each, (whole, _, fold) in zip(fitted, jobs, strict=True)]
    of_tests = iter(fitted[len(fitted) - len(tests) * len(wanted) :])
    return fitted[0], [(test, {left_out: next(of_tests) for left_out in wanted}) for test in tests]
