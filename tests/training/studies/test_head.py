import cv2
import numpy as np
import pytest

import mien
from mien.training.studies.head import HeadModel, rasterise


@pytest.fixture(scope="module")
def head(real_data):
    return HeadModel.load(real_data / "head-model" / "ict-facekit.npz")


@pytest.mark.parametrize("seed", range(3))
def test_each_pixel_shows_the_nearest_triangle_that_holds_it(seed):
    vertices, triangles = np.random.default_rng(seed).uniform(-4, 16, (18, 3)), np.arange(18).reshape(6, 3)
    shown, shares = rasterise(vertices, triangles, (12, 9))
    for y, x in np.ndindex(9, 12):
        hits = [(-np.inf, -1, np.zeros(3))]
        for number, corners in enumerate(vertices[triangles]):
            weights = np.linalg.solve([*corners.T[:2], np.ones(3)], [x + 0.5, y + 0.5, 1])
            hits += [(weights @ corners[:, 2], number, weights)] * bool(weights.min() >= 0)
        _, number, weights = max(hits, key=lambda hit: hit[0])
        assert (shown[y, x], shares[y, x]) == (number, pytest.approx(weights))


def test_a_fit_recovers_a_known_heads_size_turn_and_expression(head):
    camera = 8 * cv2.Rodrigues(np.array([0.1, 0.3, -0.2]))[0] * [1, -1, 1]
    actions = head.strengths({"jawOpen": 0.5})
    truth = (head.neutral + np.tensordot(actions, head.actions, 1)) @ camera.T + [150, 120, 0]
    fit = head.fit(truth[head.landmarks, :2])
    np.testing.assert_allclose(fit.camera, camera, atol=0.3)
    np.testing.assert_allclose(fit.actions, actions, atol=0.15)
    assert np.std((fit.vertices - truth)[head.landmarks], axis=0).max() < 1  # an eighth of a cm, in depth too


def test_the_photo_is_the_skin_and_the_shape_follows_the_expression(head, astronaut):
    photo = np.ascontiguousarray(astronaut[30:210, 150:300])
    (points,) = mien.Analyzer()(photo).points
    fit = head.fit(points)
    assert np.abs(fit.vertices[head.landmarks, :2] - points)[17:].max() < 1.5
    still, gaping = (
        head.draw(photo, fit, head.acting(fit, head.strengths({"jawOpen": gape})), (150, 180), np.array([0, 0, 1]))
        for gape in (0, 0.6)
    )
    assert np.abs(still.colours - photo).mean() < 3
    x, y = points[66].astype(int) + np.array([0, 3])  # on the lower lip, until that drops
    assert gaping.height[y, x] < still.height[y, x] - fit.scale
