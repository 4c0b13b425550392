"""The stresses that are judged: readings of a solution that converge as the mesh is refined."""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.assessment.bisection import longest_edges
from deform_studio.elasticity.assessment.stress.facets import facet_average, hat_average
from deform_studio.elasticity.assessment.stress.features import DISTURBED, Features, Sites
from deform_studio.elasticity.assessment.stress.nominal import nominal
from deform_studio.elasticity.assessment.stress.notches import (
    under_round_notches,
    under_sharp_notches,
)
from deform_studio.elasticity.assessment.stress.sections import (
    Sections,
    hollow_walls,
    sections_at,
    sections_under_round_notches,
)
from deform_studio.elasticity.conditions import Force, Load, Torque
from deform_studio.elasticity.failure import Mode, strengths
from deform_studio.elasticity.fem.boundary_conditions import faces_of
from deform_studio.elasticity.fem.problem import Problem
from deform_studio.elasticity.materials import Material
from deform_studio.geometry.cloud.neighbours import nearest


class Readings:
    """Where and how to read stress.

    `in_core` (n,) marks the nodes in a print's sparse core, whose lines lie a `pitch` apart.
    """

    def __init__(self, part: Features, in_core: np.ndarray, pitch: float) -> None:
        self._part, self._in_core, self._pitch = part, in_core, pitch
        self._cracking: tuple[float, list[Sites]] | None = None

    @property
    def node_causes(self) -> np.ndarray:
        """(n,): the Singularity that disturbs the stress at each surface node, or ""."""
        return self._part.node_causes

    def by_mode(self, material: Material) -> list[tuple[Mode, Sites]]:
        """Where to read the stress for each way in which the material can fail."""
        distance = material.notch_length / self._part.mesh.metres
        found = [
            (mode, sites)
            for mode in strengths(material)
            for sites in (self.yielding if mode == Mode.YIELDING else self.cracking(distance))
        ]
        if material.grading and material.grading.is_hollow:
            found += product(strengths(material), self._hollow_walls)
        elif material.grading:
            found.append((Mode.INFILL, self.core))
        return [(mode, sites) for mode, sites in found if len(sites.points)]

    @cached_property
    def yielding(self) -> list[Sites]:
        """Peaks on the open surface and deep inside, and nominal stresses along singular edges."""
        part = self._part
        peaks = self._peaks(part.nodes[part.node_causes[part.nodes] == ""])
        return [peaks, self._interior(0), *(nominal(part, one, 0) for one in self._edge_sections)]

    def cracking(self, critical_distance: float) -> list[Sites]:
        """As `yielding`, but a notch is read beneath its surface, and never below nominal."""
        if self._cracking is None or self._cracking[0] != critical_distance:
            part = self._part
            nodes, gaps = part.nodes, part.creases.gaps[part.nodes]
            if len(part.corners):
                to_corner = part.boundary.nearest_edges(part.corners, part.mesh.points[nodes])[0]
                gaps = np.minimum(gaps, to_corner)
            reach = min(0.75 * critical_distance, DISTURBED * part.longest)
            sections = [*self._edge_sections, sections_under_round_notches(part)]
            sites = [
                self._peaks(nodes[(part.node_causes[nodes] == "") & (gaps > reach)]),
                self._interior(reach),
                *(nominal(part, one, critical_distance) for one in sections),
                under_round_notches(part, critical_distance / 2),
                under_sharp_notches(part, critical_distance / 2),
            ]
            self._cracking = critical_distance, sites
        return self._cracking[1]

    @cached_property
    def core(self) -> Sites:
        """Means over the core of a print, which is a continuum only across its cells."""
        mesh, nodes = self._part.mesh, np.flatnonzero(self._in_core)
        volumes = np.bincount(mesh.cells.ravel(), np.abs(mesh.solid.signed_volumes).repeat(10))
        radius, sources = min(self._part.longest / 3, self._pitch), mesh.points[nodes]
        cubes = np.floor((sources - self._part.boundary.low) / (radius / 2))
        rows = np.unique(cubes, axis=0, return_index=True)[1]
        points, radii = sources[rows], np.full(len(rows), radius)
        sizes = self._cell_sizes[nodes[rows]].clip(min=radius)
        weights = hat_average(points, sources, volumes[nodes], radii)
        return Sites(lambda one: (weights @ one.nodal_stress[:, nodes].T).T, points, sizes, radii)

    @cached_property
    def _cell_sizes(self) -> np.ndarray:
        mesh = self._part.mesh
        sizes = np.zeros(len(mesh.nodes))
        np.maximum.at(sizes, mesh.cells, longest_edges(mesh.points, mesh.cells[:, :4])[:, None])
        return sizes

    @cached_property
    def _hollow_walls(self) -> list[Sites]:
        return hollow_walls(self._part)

    @cached_property
    def _edge_sections(self) -> list[Sections]:
        return [sections_at(self._part, edges) for edges in self._part.singular]

    def _peaks(self, nodes: np.ndarray) -> Sites:
        part = self._part
        points, creases, sizes = part.mesh.points, part.creases, part.node_sizes[nodes]
        sources = np.flatnonzero(creases.areas * (part.node_causes == ""))
        weights = facet_average(points, nodes, sources, creases.areas, creases.windows)
        needed = np.minimum(sizes, 0.4 * creases.radii[nodes])
        needed = needed.clip(max=2 * part.wall if part.wall else part.longest)
        return Sites(lambda one: (weights @ one.nodal_stress.T).T, points[nodes], sizes, needed)

    def _interior(self, least_depth: float) -> Sites:
        """Corner nodes well inside, where a ball between jaws splits."""
        part, mesh = self._part, self._part.mesh
        nodes = np.setdiff1d(mesh.corners, part.nodes)
        depths = nearest(mesh.points[part.nodes], mesh.points[nodes])[0][:, 0]
        nodes = nodes[depths > max(least_depth, part.longest / 8)]
        for edges in part.singular:
            gaps = part.boundary.nearest_edges(edges.pairs, mesh.points[nodes])[0]
            nodes = nodes[gaps > DISTURBED * edges.length]
        sizes = self._cell_sizes[nodes]
        return Sites(lambda one: one.nodal_stress[:, nodes], mesh.points[nodes], sizes, sizes)


_LAST: WeakKeyDictionary[Problem, tuple[set, Readings]] = WeakKeyDictionary()


def readings_of(solution: Solution) -> Readings:
    return readings_for(solution.problem, solution.material, solution.loads)


def readings_for(problem: Problem, material: Material, loads: Iterable[Load]) -> Readings:
    """The readings for a problem and its forces, which need no solve. The last ones are kept."""
    mesh, settings = problem.mesh, material.grading
    forces = {load.region: load for load in loads if isinstance(load, Force | Torque)}
    if problem not in _LAST or _LAST[problem][0] != forces.keys():
        pushed = [faces_of(mesh, force) for force in forces.values()]
        wall = settings and settings.thinnest / mesh.metres
        in_core = np.zeros(0) if problem.grading is None else problem.grading.nodal_stiffness < 1
        part = Features(mesh, problem.constraints.each, pushed, wall)
        pitch = settings.pitch / mesh.metres if settings else np.inf
        _LAST[problem] = set(forces), Readings(part, in_core, pitch)
    return _LAST[problem][1]
