"""Bands in the cases that strain them. `benchmarks.coverage` has the same cases with 400 draws."""

import json

import numpy as np
import pytest

from benchmarks.band_overlap import apart, category_bands
from benchmarks.coverage import coverage, few_groups, with_pairs
from naim_ray.fitting.terms import describe
from naim_ray.stats.grouping import paired_z

pytestmark = pytest.mark.long


@pytest.mark.parametrize("groups", [15, 30])
def test_bands_cover_columns_that_are_constant_within_few_groups(groups):
    covered = coverage(few_groups(seed, groups) for seed in range(1000, 1030))[..., 0]
    assert 0.88 < np.nanmean(covered) < 0.995
    assert np.isnan(covered).mean() < 0.5


def test_pure_noise_in_few_groups_rarely_gives_a_term():
    assert sum(bool(few_groups(seed, 15, signal=0).fit().term_names) for seed in range(1000, 1050)) <= 4


def test_bands_cover_beside_pairs_an_image_and_rare_levels():
    assert 0.91 < coverage(with_pairs(seed) for seed in range(1000, 1010))[..., 0].mean() < 0.99


@pytest.mark.parametrize(("groups", "has_bands"), [(14, False), (15, True)])
def test_bands_start_at_fifteen_groups_and_their_absence_has_a_reason(groups, has_bands):
    found = describe(few_groups(0, groups, signal=3).fit())
    assert {term["low"] is not None for term in found["terms"] if "low" in term} == {has_bands}
    assert found["no_bands"] is None if has_bands else "fitted on 14" in found["no_bands"]


def test_two_splits_of_a_real_table_give_bands_that_overlap(shared):
    target = json.loads((shared / "data/tables/tables.json").read_text())["adult"]["target"]
    count, categories = apart(
        *(category_bands(shared / "data/tables/adult.csv.gz", target, s) for s in (5, 6))
    )
    assert categories > 70 and count <= 0.02 * categories


def test_rows_that_share_their_noise_count_as_one_in_a_paired_test():
    rng, group = np.random.default_rng(0), np.arange(2000) // 100
    changes = [rng.normal(size=20)[group] for _ in range(400)]
    assert np.std([paired_z(change, group) for change in changes]) == pytest.approx(1, abs=0.1)
    assert np.std([paired_z(change, None) for change in changes]) > 5
