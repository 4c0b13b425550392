"""Running the labelling network on shapes of any size."""

import numpy as np
import torch

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.registration.kabsch import kabsch
from deform_studio.geometry.sampling import sample_evenly
from deform_studio.geometry.shapes import Cloud, Shape
from deform_studio.incontext.motion.coarse_alignment import align_coarsely
from deform_studio.incontext.studio.inference.tiles import canonical_order
from deform_studio.incontext.studio.network.model import (
    LABEL_POINTS,
    MOST_LABELS,
    Naming,
    StudioNetwork,
)
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

_READINGS = 3
_CHUNK = 100_000


@torch.inference_mode()
def label(network: StudioNetwork, labelled: Shape, query: Shape) -> np.ndarray:
    """For each of the query's points, one of the values in the "part" field of `labelled`."""
    parts = labelled.fields["part"]
    if parts.size != len(parts):
        raise InputError(f'The field "part" must hold one label a point, not {parts.shape[1:]}.')
    names, numbers = np.unique(parts.ravel(), return_inverse=True)
    if len(names) > MOST_LABELS:
        raise InputError(
            f'The field "part" has {len(names):,} different values. At most {MOST_LABELS} parts '
            "can be told apart."
        )
    report("Labelling")
    prompt, probes = _even(labelled.with_fields(part=numbers)), _even(query)
    known, unknown = (Frame.around(cloud.points).enter(cloud.points) for cloud in (prompt, probes))
    first, second = (
        torch.from_numpy(points).float().to(network.device)
        for points in (known, align_coarsely(unknown, known))
    )
    given = torch.from_numpy(prompt.fields["part"]).to(network.device)
    probabilities = (
        network.labelling(first[None], given[None], second[None], len(names))[0].cpu().numpy()
    )
    return names[_likeliest(probabilities, probes, query)]


@torch.inference_mode()
def name_parts(naming: Naming, shown: np.ndarray, query: Shape) -> np.ndarray:
    """For each of the query's points, a part of the category that has the parts `shown`."""
    report("Labelling")
    probes, device = _even(query), naming.related.device
    points = Frame.around(probes.points).enter(probes.points)
    has = torch.from_numpy(np.isin(np.arange(len(naming.related)), shown)).to(device)
    for _ in range(_READINGS):
        logits, upright = naming(torch.from_numpy(points).float().to(device)[None], has[None])
        points = points @ kabsch(points[: upright.shape[1]], upright[0].cpu().numpy())[0]
    return _likeliest(logits[0].softmax(-1).cpu().numpy(), probes, query)


def _likeliest(probabilities: np.ndarray, probes: Cloud, query: Shape) -> np.ndarray:
    """The column of the probes' `probabilities` that is highest at each of the query's points."""
    chosen = []
    for start in range(0, len(query.points), _CHUNK):
        report("Labelling", start / len(query.points))
        distances, rows = nearest(probes.points, query.points[start : start + _CHUNK], 3)
        weights = 1 / (distances + 1e-9 * probes.diagonal + 1e-100) ** 2
        chosen.append(np.einsum("nk,nkl->nl", weights, probabilities[rows]).argmax(1))
    return np.concatenate(chosen)


def _even(shape: Shape) -> Cloud:
    """Exactly `LABEL_POINTS` points in farthest-point order. Small clouds are filled in."""
    if isinstance(shape, Cloud):
        shape = shape.take(canonical_order(shape.points)[0])
        if (size := len(shape.points)) < LABEL_POINTS:
            random = np.random.default_rng(0)
            rows = np.arange(4 * LABEL_POINTS) % size
            others = nearest(shape.points, shape.points, 7)[1][
                rows, random.integers(1, 7, len(rows))
            ]
            steps = random.uniform(0, 0.5, (len(rows), 1)) * (
                shape.points[others] - shape.points[rows]
            )
            steps[:size] = 0
            shape = shape.take(rows).with_points(shape.points[rows] + steps)
    return sample_evenly(shape, LABEL_POINTS)
