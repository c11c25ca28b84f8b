"""The default fit on real photos, beside the report's kernel machine."""

import itertools

import pytest

from benchmarks.real_data import in_folds, naim, prepared
from naim_ray.additive.families import family_of
from naim_ray.analysis.evaluation.kernels import kernel_eta
from naim_ray.data.splits.assignment import TEST


@pytest.mark.slow
def test_on_the_lesions_no_fold_is_behind_a_kernel_machine(shared):
    """In the first fold a curve can wrongly replace the linear part. In the second, one network alone gains little."""
    dataset, config = prepared(shared / "data", "lesions")
    family = family_of(config, 2)
    for fold in itertools.islice(in_folds(dataset).tests(), 2):
        etas = naim(config)(fold), kernel_eta(fold, fold.dataset.rows, family)
        ours, peer = (family.loss(fold.rows(TEST).y, each).mean() for each in etas)
        assert ours < peer
