"""Labels of one object, carried to another by DeformPIC's network or spread from strokes."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.frame import Frame
from deform_studio.geometry.sampling import as_cloud, random_indices
from deform_studio.geometry.shapes import Cloud, Shape
from deform_studio.incontext.edits.learning.validation import (
    HeldOut,
    held_out_masks,
    stratified_folds,
)
from deform_studio.incontext.edits.setting import Marks
from deform_studio.incontext.studio.inference.labelling import label
from deform_studio.incontext.studio.network.model import StudioNetwork

_GRAPH_POINTS = 20_000
_GRAPH_NEIGHBOURS = 10
_TEST_POINTS = 4096


class NetworkLabeller:
    """Holding out a block could remove a whole part, so it is tested on a distorted copy."""

    method = "on a distorted copy of the prompt, made of points that the network was not shown"

    def __init__(self, examples: list[Marks], network: StudioNetwork) -> None:
        self._network = network
        self._prompts = [
            replace(each.shape, fields={"part": StrokeSpreader(each).predict(each.shape)[0]})
            for each in examples
        ]

    def predict(self, shape: Shape) -> tuple[np.ndarray, np.ndarray | None]:
        """The examples vote, and the first breaks a tie."""
        votes = np.stack([label(self._network, prompt, shape) for prompt in self._prompts])
        support = (votes[:, None] == votes).sum(1)
        return votes[support.argmax(0), np.arange(len(shape.points))], None

    @cached_property
    def held_out(self) -> HeldOut:
        cloud = as_cloud(self._prompts[0], _TEST_POINTS)
        rows = np.random.default_rng(0).permutation(len(cloud.points))[:_TEST_POINTS]
        shown, hidden = cloud.take(rows[::2]), cloud.take(rows[1::2] if len(rows) > 1 else rows)
        points = Frame.around(hidden.points).enter(hidden.points) * [1.2, 0.85, 1.05]
        points += 0.12 * np.sin(2.5 * np.roll(points, 1, axis=1) + 1)
        true = hidden.fields["part"]
        return HeldOut(label(self._network, shown, Cloud(points)), true, np.ones(len(true)))


class StrokeSpreader:
    """Each point takes the label of the stroke that is nearest along the surface (Dijkstra)."""

    method = "on parts of the strokes that were held out"

    def __init__(self, marks: Marks) -> None:
        self._marks = marks

    def predict(self, shape: Shape) -> tuple[np.ndarray, np.ndarray | None]:
        marks, classes = self._marks, np.empty(len(shape.points), np.int64)
        if len(marks.rows) < len(classes):
            nodes, _, sources = self._graph
            of_nodes = self._spread(np.ones(len(sources), bool))
            classes = of_nodes[nearest(nodes, shape.points)[1][:, 0]]
        classes[marks.rows] = marks.values
        return classes, None

    @cached_property
    def held_out(self) -> HeldOut:
        nodes, _, true = self._graph
        folds = stratified_folds(nodes[: len(true)], np.arange(len(true)), true)
        predicted = true.copy()
        for held in held_out_masks(folds):
            predicted[held] = self._spread(~held)[: len(true)][held]
        return HeldOut(predicted, true, np.ones(len(true)))

    @cached_property
    def _graph(self) -> tuple[np.ndarray, csr_array, np.ndarray]:
        """Nodes, of which the first are marked, the edges between them, and those marks."""
        marks, points = self._marks, self._marks.shape.points
        some = random_indices(len(marks.rows), _GRAPH_POINTS // 4)
        rest = np.setdiff1d(random_indices(len(points), _GRAPH_POINTS), marks.rows[some])
        nodes = points[np.r_[marks.rows[some], rest]]
        distances, rows = nearest(nodes, nodes, _GRAPH_NEIGHBOURS)
        starts = np.arange(0, rows.size + 1, _GRAPH_NEIGHBOURS)
        edges = csr_array((distances.ravel() + 1e-300, rows.ravel(), starts), (len(nodes),) * 2)
        return nodes, edges, marks.values[some]

    def _spread(self, used: np.ndarray) -> np.ndarray:
        nodes, edges, classes = self._graph
        seeds = np.flatnonzero(used)
        origins = dijkstra(edges, False, seeds, return_predecessors=True, min_only=True)[2]
        # A piece with no stroke on it takes the nearest through the air.
        if (apart := origins < 0).any():
            origins[apart] = seeds[nearest(nodes[seeds], nodes[apart])[1][:, 0]]
        return classes[origins]
