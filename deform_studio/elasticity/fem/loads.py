"""Loads (Neumann boundary conditions and body forces) as consistent nodal forces."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deform_studio.elasticity.conditions import Force, Gravity, Jaw, Load, Pressure, Torque
from deform_studio.elasticity.fem.assembly import surface_integrals
from deform_studio.elasticity.fem.bores import Bore
from deform_studio.elasticity.fem.problem import Problem
from deform_studio.elasticity.materials import Material
from deform_studio.geometry.registration.kabsch import kabsch

# A load of no size, which stands for every load of its type on its region. A force on a hole's
# wall bears on the side that it points to, so its kind is a force of 1 N that way.
LoadKind = Load

_NONE = (0, 0, 0)


@dataclass(frozen=True, eq=False)
class LoadCase:
    """A material and its loads, reduced to the numbers that a response is linear in.

    Analyses take Young's modulus as 1, so `amounts`, which multiply each kind's `unit_forces`, are
    divided by it. `prescribed` multiplies the displacements that the supports prescribe.
    """

    poisson: float
    amounts: dict[LoadKind, np.ndarray]
    prescribed: float

    @classmethod
    def of(cls, problem: Problem, material: Material, loads: Iterable[Load]) -> Self:
        amounts: dict[LoadKind, np.ndarray] = {}
        for load in loads:
            kind, amount = _split(problem, load, material.density or 0.0)
            amounts[kind] = amounts.get(kind, 0) + amount / material.young
        return cls(material.poisson, amounts, float(problem.constraints.prescribed.any()))

    def times(self, multiple: float) -> Self:
        amounts = {kind: multiple * amount for kind, amount in self.amounts.items()}
        return replace(self, amounts=amounts, prescribed=multiple * self.prescribed)

    def multiple_of(self, other: "LoadCase") -> float | None:
        """How many times the other case this is, or None if it is no multiple."""
        if self.poisson != other.poisson or list(self.amounts) != list(other.amounts):
            return None
        mine, theirs = (np.hstack([one.prescribed, *one.amounts.values()]) for one in (self, other))
        largest = np.abs(theirs).argmax()
        multiple = float(mine[largest] / theirs[largest]) if theirs.any() else 1.0
        return multiple if np.allclose(mine, multiple * theirs, rtol=1e-12, atol=0) else None

    def nearest_multiple_of(self, other: "LoadCase") -> float | None:
        """The positive multiple of a case with the same kinds that is most like this one."""
        if list(self.amounts) != list(other.amounts):
            return None
        pairs = [(mine, other.amounts[kind]) for kind, mine in self.amounts.items()]
        multiples = [mine @ theirs / (theirs @ theirs) for mine, theirs in pairs if theirs.any()]
        multiple = float(np.mean(multiples)) if multiples else 1.0
        return multiple if multiple > 0 else None

    def nodal_forces(self, problem: Problem, displacement: np.ndarray | None = None) -> np.ndarray:
        """(n, 3), on the part at rest or displaced. A force that drives a jaw is not among them."""
        forces = np.zeros_like(problem.mesh.nodes)
        for kind, amount in self.amounts.items():
            if jaw_of(problem, kind) is None:
                forces += np.tensordot(amount, unit_forces(problem, kind, displacement), 1)
        return forces

    def jaw_forces(self, problem: Problem) -> np.ndarray:
        """(supports, 3): the force on each support that is a jaw."""
        forces = np.zeros((len(problem.supports), 3))
        for kind, amount in self.amounts.items():
            if (jaw := jaw_of(problem, kind)) is not None:
                forces[jaw] += amount
        return forces

    @property
    def followers(self) -> Self:
        """The loads that change as the part deforms, and no others."""
        return replace(self, amounts={k: v for k, v in self.amounts.items() if _follows(k)})

    def load_stiffness(self, problem: Problem, at: np.ndarray, step: np.ndarray) -> np.ndarray:
        """How the forces change along a `step` (n, 3) from a displacement, by differences."""
        followers, size = self.followers, np.abs(step).max()
        if not followers.amounts or not size:
            return np.zeros_like(step)
        small = 1e-6 * problem.size.max() * problem.mesh.metres / size
        after, before = (followers.nodal_forces(problem, at + by * step) for by in (small, -small))
        return (after - before) / (2 * small)


def unit_forces(
    problem: Problem, kind: LoadKind, displacement: np.ndarray | None = None
) -> np.ndarray:
    """Nodal forces (cases, n, 3), of which any load of this kind is a mix.

    They are 1 N, 1 N·m or 1 N/m³ along each axis, or 1 Pa. Pressure follows the displaced surface,
    and the arm of a remote force turns with its region. Other loads keep their directions.
    """
    if isinstance(kind, Gravity):
        return problem.assembly.nodal_volumes[:, None] * np.eye(3)[:, None]
    mesh, surface = problem.mesh, problem.surface(kind)
    positions = mesh.nodes if displacement is None else mesh.nodes + displacement
    if isinstance(kind, Pressure):
        return -surface_integrals(mesh, surface.faces, positions)[1][None]
    areas = surface_integrals(mesh, surface.faces)[0]
    weights = areas / areas.sum()
    if isinstance(kind, Torque):
        return _unit_moments(weights, positions)
    if kind.size:
        forces = _bearing(surface.bores, np.array(kind.vector), weights)[None]
    else:
        forces = weights[:, None] * np.eye(3)[:, None]
    if kind.at is None:
        return forces
    point = (np.array(kind.at) - mesh.origin) * mesh.metres
    if displacement is not None:
        rotation, shift = kabsch(mesh.nodes, positions, weights)
        point = point @ rotation + shift
    missing = np.cross(point - positions, forces).sum(axis=1)
    return forces + np.tensordot(missing, _unit_moments(weights, positions), 1)


def _unit_moments(weights: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The smallest tractions with a unit moment about each axis, as Nastran's RBE3 spreads one."""
    arms = positions - weights @ positions
    spread = arms.T @ (weights[:, None] * arms)
    rates = np.linalg.inv(np.trace(spread) * np.eye(3) - spread)
    return np.cross(rates[:, None], weights[:, None] * arms)


def _bearing(bores: list[Bore], direction: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A pin's pressure, which falls as a cosine to nothing at the sides of its hole.

    What that cannot carry, such as a force along the axis, is spread by `weights`.
    """
    forces = np.zeros((len(weights), 3))
    for bore in bores:
        pressure = bore.areas * np.maximum(bore.normals @ direction, 0)
        stiffness = bore.areas.sum() / 4  # the mean of cos² over half a turn, and 0 over the rest
        fraction = weights[bore.nodes].sum()
        forces[bore.nodes] = fraction / stiffness * pressure[:, None] * bore.normals
    return forces + weights[:, None] * (direction - forces.sum(axis=0))


def _split(problem: Problem, load: Load, density: float) -> tuple[LoadKind, np.ndarray]:
    match load:
        case Force() if load.size and problem.surface(load).bores:
            direction = tuple(np.divide(load.vector, load.size).round(12))
            return replace(load, vector=direction), np.array([load.size])
        case Force() | Torque():
            return replace(load, vector=_NONE), np.array(load.vector)
        case Pressure():
            return replace(load, pressure=0), np.array([load.pressure])
    return Gravity(_NONE), density * np.array(load.acceleration)


def _follows(kind: LoadKind) -> bool:
    return isinstance(kind, Pressure | Torque) or (isinstance(kind, Force) and kind.at is not None)


def jaw_of(problem: Problem, kind: LoadKind) -> int | None:
    """The number of the support that this load drives."""
    for number, support in enumerate(problem.supports):
        if isinstance(support, Jaw) and isinstance(kind, Force) and kind.region == support.region:
            return number
    return None
