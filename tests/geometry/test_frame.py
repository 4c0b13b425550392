import numpy as np
import pytest

from deform_studio.geometry.frame import Frame


def test_survey_digits_survive_float32_within_the_frame():
    points = np.random.default_rng(0).uniform(0, 30, (100, 3)) + 4_851_400
    frame = Frame.around(points)
    inside = frame.enter(points).astype(np.float32)
    assert np.linalg.norm(inside, axis=1).max() == pytest.approx(1)
    assert np.abs(frame.leave(inside) - points).max() < 1e-5


def test_a_single_point_has_a_usable_frame():
    point = np.array([[1.0, 2, 3]])
    assert Frame.around(point).enter(point).tolist() == [[0, 0, 0]]
