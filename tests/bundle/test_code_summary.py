"""A summary tells unfamiliar codes from familiar ones, but not the training codes from other familiar ones."""

import numpy as np
import pytest

from naim_ray.bundle.code_summary import CodeSummary


def clustered(seed, count, width=96):
    rng, shape = np.random.default_rng(seed), np.random.default_rng(0)
    centres, axes = 3 * shape.normal(size=(4, width)), shape.normal(size=(6, width))
    noise = rng.normal(size=(count, 6)) @ axes + 0.3 * rng.normal(size=(count, width))
    return (centres[rng.integers(0, 4, count)] + noise).astype(np.float32)


def test_about_one_familiar_code_in_a_hundred_is_far_and_every_changed_one_is():
    summary, new = CodeSummary.of(clustered(1, 1000)), clustered(2, 2000)
    assert summary.far(new).mean() < 0.04
    for changed in (20 * new, new / 20, new + 1, new[:, ::-1], 0 * new):
        assert summary.far(changed).mean() > 0.99


def test_its_synthetic_codes_vary_as_the_real_ones_do():
    codes = clustered(1, 1000)
    drawn, weights = CodeSummary.of(codes).codes, np.random.default_rng(3).normal(size=(96, 20))
    np.testing.assert_allclose((drawn @ weights).std(axis=0), (codes @ weights).std(axis=0), rtol=0.15)


@pytest.mark.parametrize("count", [1, 9, 10, 40])
def test_no_code_can_be_read_from_the_summary_of_a_few_even_an_outlier(count):
    codes = np.random.default_rng(0).normal(size=(count, 96))
    codes[:2] *= 100
    summary = CodeSummary.of(codes)
    known = np.vstack([summary.centres, summary.axes]) * summary.scale
    left = codes - np.linalg.lstsq(known.T, codes.T)[0].T @ known
    assert (np.linalg.norm(left, axis=1) > 0.2 * np.linalg.norm(codes, axis=1)).all()


def test_equal_codes_are_summarised():
    summary = CodeSummary.of(np.ones((50, 4), np.float32))
    assert summary.far(np.array([[1, 1, 1, 1], [2, 1, 1, 1.0]])).tolist() == [False, True]


def test_a_long_move_along_a_leading_axis_is_far():
    rng, spread = np.random.default_rng(0), np.r_[10, np.ones(399)]
    summary, new = CodeSummary.of(rng.normal(size=(600, 400)) * spread), rng.normal(size=(200, 400)) * spread
    assert summary.far(new).mean() < 0.05 and summary.far(new + 60 * np.eye(400)[0]).mean() > 0.95


def test_distances_leave_out_the_measurements_but_synthetic_codes_have_them():
    codes = np.random.default_rng(0).normal(size=(400, 12)).astype(np.float32)
    summary = CodeSummary.from_arrays(CodeSummary.of(codes, measured=4).to_arrays())
    assert (
        summary.far(codes + 50 * np.eye(12)[0]).mean() < 0.05
        and summary.far(codes + 50 * np.eye(12)[4]).all()
    )
    assert summary.codes.shape[1] == 12
