import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from deform_studio.incontext.benchmark import metrics
from deform_studio.incontext.benchmark.tables import _means
from deform_studio.incontext.paper.patches import centre_rows, patches_at
from deform_studio.incontext.paper.tasks import LABEL_POINTS

CLOUD = torch.rand(1, 1024, 3, generator=torch.Generator().manual_seed(0))


def emd_step_by_step(answer, target):
    """The authors' procedure, with each round's whole plan, in float64."""
    distances = cdist(answer, target, "sqeuclidean")
    a, b, cost = np.ones(len(answer)), np.ones(len(target)), 0
    for t in [4.0**power for power in range(7, -2, -1)] + [0]:
        plan = np.exp(-t * distances) * b
        plan *= (a / (plan.sum(1) + 1e-9))[:, None]
        plan *= np.minimum(1, b / (plan.sum(0) + 1e-9))
        cost += (plan * distances).sum()
        a, b = np.maximum(a - plan.sum(1), 0), np.maximum(b - plan.sum(0), 0)
    return cost / len(answer)


@pytest.mark.parametrize("noise", [0.01, 0.2])
def test_point_metrics_follow_their_definitions(noise):
    answer = CLOUD + noise * torch.randn(CLOUD.shape, generator=torch.Generator().manual_seed(1))
    scores = metrics.point_scores(answer, CLOUD, ["emd"])
    distances = cdist(answer[0], CLOUD[0], "sqeuclidean")
    there, back = distances.min(1), distances.min(0)
    precision, recall = np.mean(there < 0.001), np.mean(back < 0.001)
    assert scores["chamfer"].item() == pytest.approx(1000 * (there.mean() + back.mean()), rel=1e-4)
    assert scores["fscore"].item() == pytest.approx(200 * precision * recall / (precision + recall))
    assert scores["emd"].item() == pytest.approx(
        1000 * emd_step_by_step(answer[0], CLOUD[0]), rel=2e-3
    )


def test_an_answer_that_misses_everything_has_an_f_score_of_0():
    assert metrics.point_scores(CLOUD + 9, CLOUD, [])["fscore"].item() == 0


def test_more_points_buy_nothing():
    many = np.random.default_rng(0).random((64, 32, 3))
    assert metrics.exactly_1024([many], torch.device("cpu")).shape == (1, 1024, 3)


def test_iou_is_averaged_over_the_labels_of_the_truth():
    found = metrics.mean_iou(torch.tensor([[0, 0, 0, 7]]), torch.tensor([[0, 0, 1, 1]]))
    assert found.item() == pytest.approx(100 * (2 / 3 + 0) / 2)


def test_the_papers_miou_sees_only_the_patch_centres():
    parts, rows = (CLOUD[..., 0] > 0.5).long(), centre_rows(CLOUD)
    perfect_patches = metrics.label_scores(patches_at(LABEL_POINTS[parts], rows), CLOUD, parts)
    assert perfect_patches["miou"].item() == 100
    assert 70 < perfect_patches["point_miou"].item() < 100
    right_at_centres = (1 - parts).scatter(1, rows, parts.gather(1, rows))
    scores = metrics.label_scores(right_at_centres, CLOUD, parts)
    assert scores["miou"].item() == 100
    assert scores["point_miou"].item() < 5


def test_a_level_is_the_mean_of_batch_means():
    assert _means("denoising", {"L1": [0] * 32 + [4], "L2": [6]}) == {"L1": 2, "L2": 6, "mean": 4}
