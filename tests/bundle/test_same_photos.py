import numpy as np

from naim_ray.bundle.reference import Reference


def test_a_training_photo_is_known_by_its_measurements_though_another_device_rounds_its_code():
    rng = np.random.default_rng(0)
    codes, others = rng.normal(size=(2, 200, 29 + 64)).astype(np.float32)
    elsewhere = codes + np.r_[np.full(29, 1e-5), np.full(64, 0.1)] * rng.normal(size=codes.shape)
    reference = Reference(codes, radius=10.0, measured=29)
    assert (reference.count_among(elsewhere), reference.count_among(others)) == (200, 0)


def test_without_measurements_a_code_may_move_by_half_precision_but_not_by_an_edit():
    rng = np.random.default_rng(0)
    codes, noise = rng.normal(size=(2, 200, 64)).astype(np.float32)
    reference = Reference(codes, Reference.choose(codes, np.arange(200), 0)[1])
    assert reference.count_among(codes + 0.004 * noise) == 200
    assert reference.count_among(codes + 0.05 * noise) == 0
