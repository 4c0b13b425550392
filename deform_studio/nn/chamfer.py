"""The Chamfer distance, with gradients."""

from torch import Tensor

from deform_studio.nn.neighbours import gather, knn


def nearest_squared(points: Tensor, target: Tensor) -> Tensor:
    """The squared distance (B, N) from each point to the nearest point of `target`."""
    return (points - gather(target, knn(points, target, 1)[..., 0])).square().sum(-1)


def chamfer(a: Tensor, b: Tensor) -> Tensor:
    """The mean squared nearest distance each way, summed, for each pair of clouds: (B,)."""
    a, b = a.float(), b.float()
    return nearest_squared(a, b).mean(-1) + nearest_squared(b, a).mean(-1)
