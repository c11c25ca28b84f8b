"""Attributes from words: checks correct what the phrases get wrong, and without checks nothing passes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from benchmarks import planted
from naim_ray.analysis.audit.checks import Checks, draws_of, sampling_weights, sizes_of
from naim_ray.analysis.audit.phrase_probes import better_probe
from naim_ray.analysis.audit.phrases import Described

ROWS = 2000
DIGESTS = np.arange(1, ROWS + 1, dtype=np.uint64)
GOOD, WEAK, USELESS = np.eye(5)[0], np.r_[1, 1, 0, 0, 0] / 2**0.5, np.eye(5)[1]


def people(seed, share=0.3, gap=1.0, noise=1.0):
    """The code's first number shows the attribute with an AUC of 0.96."""
    rng = np.random.default_rng(seed)
    label, codes, x = rng.random(ROWS) < share, rng.normal(size=(ROWS, 4)), rng.normal(size=ROWS)
    codes[:, 0] += 2.5 * label
    y = 0.5 * x + gap * label + rng.normal(0, noise, ROWS)
    return planted.People(codes.astype(np.float32), 1.0 * label[:, None], x[:, None], y, np.arange(ROWS))


def described(rows, probe, count=200, seed=0):
    sizes = sizes_of(rows.codes @ probe[:-1, None])
    draws = draws_of(DIGESTS, sizes, seed)
    chosen = np.argsort(draws)[:count]
    checks = Checks(DIGESTS[chosen], rows.labels[chosen, 0], sampling_weights(sizes[chosen], draws[chosen]))
    return Described(("with", "without"), probe, checks)


@pytest.fixture(scope="module")
def model():
    return planted.fit_model(people(0, noise=0.2))


@pytest.mark.parametrize(("probe", "share", "widest"), [(GOOD, 0.08, 0.8), (USELESS, 0.3, 1.3)])
def test_the_gap_is_unbiased_covered_and_narrower_than_from_the_checks_alone(model, probe, share, widest):
    draws = [people(seed, share) for seed in range(1, 61)]
    gaps = [planted.checked_gap(model, described(rows, probe, seed=n), rows) for n, rows in enumerate(draws)]
    effect, low, high = np.array([[gap[key] for key in ("effect", "low", "high")] for gap in gaps]).T
    assert effect.mean() == pytest.approx(1, abs=0.08) and np.mean((low < 1) & (high > 1)) > 0.87
    assert np.median(high - low) < widest * 2 * 1.97 / np.sqrt(200 * share * (1 - share))


def test_a_gap_in_odds_is_on_the_link_scale():
    def binary(seed):
        rows = people(seed, noise=0)
        return replace(rows, y=1.0 * (np.random.default_rng(seed + 99).random(ROWS) < expit(rows.y - 1)))

    model, draws = planted.fit_model(binary(0), family="binary"), list(map(binary, range(1, 13)))
    effects = [planted.checked_gap(model, described(rows, WEAK), rows)["effect"] for rows in draws]
    assert np.mean(effects) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("probe", [GOOD, WEAK])
def test_the_models_effect_does_not_depend_on_how_well_the_phrases_read(model, probe):
    found = planted.described_audit(model, described(rows := people(1), probe, 600), rows)
    assert found["effect"] == pytest.approx(1, abs=0.25) and not found["exploratory"]


@pytest.mark.parametrize("judge", ["effect", "gap"])
def test_unchecked_phrases_never_pass(model, judge):
    found = planted.described_audit(
        model, described(rows := people(1), USELESS, 0), rows, threshold=50, judge=judge
    )
    assert found["exploratory"] and found["verdict"] == "inconclusive" and abs(found["effect"]) < 0.3


@pytest.mark.parametrize(("probe", "count"), [(USELESS, 200), (-GOOD, 200), (GOOD, 10)])
def test_phrases_that_the_checks_do_not_bear_out_are_undetected(model, probe, count):
    found = planted.described_audit(model, described(rows := people(1), probe, count), rows, threshold=50)
    assert not found["direction"]["detected"] and (found["effect"], found["verdict"]) == (
        None,
        "inconclusive",
    )


def test_the_checks_that_would_settle_a_verdict_about_do(model):
    def gap(count, **settings):
        return planted.described_audit(model, described(rows, WEAK, count), rows, judge="gap", **settings)

    rows = people(3)
    first = gap(150)["gap"]
    margin = 0.6 * (first["high"] - first["effect"])
    more = gap(150, threshold=first["effect"] + margin)["more_checks"]
    later = gap(150 + more)["gap"]
    assert later["high"] - later["effect"] == pytest.approx(margin, rel=0.3)
    assert gap(150, threshold=first["effect"] + margin / 10)["more_checks"] is None


def test_the_samples_weights_undo_its_bias_and_a_longer_sample_begins_with_the_shorter():
    rows = people(1, 0.05)
    samples = [described(rows, GOOD, seed=seed).checks for seed in range(100)]
    assert np.mean([each.labels.mean() for each in samples]) > 2 * rows.labels.mean()
    weighted = np.mean([np.average(each.labels, weights=each.weights) for each in samples])
    assert weighted == pytest.approx(rows.labels.mean(), rel=0.08)
    assert described(rows, GOOD, 400).checks.digests[:200].tolist() == samples[0].digests.tolist()


def test_filled_cells_join_the_sample_and_a_full_column_needs_no_weights():
    rows = people(1)
    checks, labels = described(rows, GOOD).checks, rows.labels[:, 0]
    found, weights = checks.by_row(DIGESTS, np.where(np.arange(ROWS) < 300, labels, np.nan))
    assert weights.sum() == pytest.approx(ROWS) and ((weights > 0) == ~np.isnan(found)).all()
    assert (checks.by_row(DIGESTS, labels)[1] == 1).all()


def test_a_second_phrase_that_cancels_the_first_is_dropped_once_the_checks_show_it():
    rows, probes = people(1), np.c_[USELESS, GOOD]
    assert (better_probe(probes, rows.codes, rows.labels[:, 0]) == GOOD).all()
    assert (better_probe(probes, rows.codes, np.full(ROWS, np.nan)) == USELESS).all()


def test_rows_without_outcomes_leave_the_gap_unmeasured(model):
    rows = replace(people(1), y=np.full(ROWS, np.nan))
    assert planted.checked_gap(model, described(rows, GOOD), rows) is None
