"""Whether a part stays put on supports that only push, and with what to spare."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import null_space
from scipy.spatial import ConvexHull, QhullError
from scipy.spatial.transform import Rotation

from deform_studio.elasticity.analyses.loading import Loading
from deform_studio.elasticity.analyses.rigid_equilibrium import Loose, RigidPart
from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.conditions import Force, Gravity, Load, Resting
from deform_studio.elasticity.fem.loads import LoadCase, jaw_of
from deform_studio.elasticity.quantities import format_number, parse_direction

# A part that a smaller tilt of its floor would topple is marginal.
SAFE_TILT_DEGREES = 3.0
# So is one that needs more than this fraction of its friction, which is never known well.
SAFE_GRIP = 2 / 3
_TILTS = 8  # directions

_NEARLY: WeakKeyDictionary[Loading, tuple[tuple, Loose | None]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Tipping:
    """`margin` is how far inside the footprint the load comes down, in the part's unit.

    It is negative outside, and None if the loads lift the part off. `tilt_degrees` is the tilt of
    the floor at which its weight, and those on it, would use that margin up.
    """

    margin: float | None
    tilt_degrees: float
    friction_needed: float = 0.0  # to keep it from sliding
    friction: float = 0.0

    @property
    def stands(self) -> bool:
        return self.margin is not None and self.margin > 0

    def describe(self, unit: str) -> str:
        if self.margin is None:
            return "It does not stay put: the loads do not press it onto the floor."
        where = f"the load comes down {format_number(abs(self.margin))} {unit}"
        if not self.stands:
            return f"It tips over: {where} outside its footprint."
        tilt = format_number(self.tilt_degrees, 2)
        text = f"It stands: {where} inside its footprint, and tips at a tilt of {tilt}°."
        if np.tan(np.radians(self.tilt_degrees)) > self.friction:
            text = f"It stands: {where} inside its footprint. Tilted, it slides before it tips."
        if self.friction_needed < 0.01:
            return text
        needed = format_number(self.friction_needed, 2)
        return f"{text} Not to slide, it needs a friction of {needed}, and has {self.friction:g}."


def tipping_of(solution: Solution) -> Tipping | None:
    """The figures for a part that is held by nothing but the floor.

    A floor can only push, so its force must act within the convex hull of the footprint.
    """
    supports, problem, mesh = solution.problem.supports, solution.problem, solution.mesh
    floors = [support for support in supports if isinstance(support, Resting)]
    if len(floors) < len(supports):
        return None
    up, force = parse_direction(floors[0].up), solution.reaction
    if force @ up <= 1e-6 * np.linalg.norm(force):
        return Tipping(None, 0.0)
    footprint = mesh.points[np.concatenate([one.nodes for one in problem.constraints.each])]
    about, plane = footprint[(footprint @ up).argmin()], null_space(up[None])
    try:
        sides = ConvexHull((footprint - about) @ plane).equations
    except QhullError:  # it stands on a line or a point
        return Tipping(0.0, 0.0)
    moment = sum(
        one.moment / mesh.metres + np.cross(one.centre - about, one.force)
        for one in solution.reactions
    )
    pressed = np.cross(up, moment) / (force @ up)
    margin = -float((sides[:, :2] @ (pressed @ plane) + sides[:, 2]).max())
    # Turned on its side, each weight has its height for a lever.
    sideways = _turned(solution.loads, -np.outer(plane[:, 0], up))
    forces = solution.material.young * _case(solution, sideways).nodal_forces(problem)
    height = np.cross(mesh.points - about, forces).sum(axis=0) @ np.cross(up, plane[:, 0])
    return Tipping(
        margin,
        float(np.degrees(np.arctan2(margin, max(height, 0) / (force @ up)))),
        float(np.linalg.norm(np.cross(force, up)) / (force @ up)),
        min(one.friction for one in floors),
    )


def nearly_loose(solution: Solution, wanted: float) -> Loose | None:
    """How the part would get away with less friction, under more load, or on a tilted floor."""
    if solution.problem.contact is None:
        return None
    key = wanted, solution.theory
    if solution.loading not in _NEARLY or _NEARLY[solution.loading][0] != key:
        _NEARLY[solution.loading] = key, next(filter(None, _trials(solution, wanted)), None)
    return _NEARLY[solution.loading][1]


def _trials(solution: Solution, wanted: float) -> Iterator[Loose | None]:
    """Raising all loads together raises what steadies the part too, so that is kept as it is."""
    problem, loads = solution.problem, solution.loads
    assert problem.contact is not None
    contact, moved = problem.contact, solution.nodal_displacement.T * solution.mesh.metres

    given = _case(solution, loads)
    forces, drives = given.nodal_forces(problem), given.jaw_forces(problem)
    part = RigidPart(problem, contact, forces, drives, moved)
    smooth = part.looseness(smooth_walls=True) is None

    def with_more(case: LoadCase) -> Loose | None:
        more = forces + case.nodal_forces(problem)
        return RigidPart(problem, contact, more, drives, moved).looseness(smooth_walls=smooth)

    ups = [parse_direction(one.up) for one in problem.supports if isinstance(one, Resting)]
    pushes = [one for one in loads if not isinstance(one, Gravity) and jaw_of(problem, one) is None]
    no_weights = [one for one in pushes if not any(_weighs(one, up) for up in ups)]
    for raised in (pushes, no_weights):
        if 0 < len(raised) < len(loads):
            yield with_more(_case(solution, raised).times(wanted - 1))
    yield part.looseness(SAFE_GRIP, smooth)
    if ups and not contact.jaws:
        angles = np.linspace(0, 2 * np.pi, _TILTS, endpoint=False)
        axes = np.c_[np.cos(angles), np.sin(angles)] @ null_space(ups[0][None]).T
        for turn in Rotation.from_rotvec(SAFE_TILT_DEGREES * axes, degrees=True).as_matrix():
            change = _case(solution, _turned(loads, turn - np.eye(3)))
            yield Loose.TIPS if with_more(change) == Loose.TIPS else None


def _weighs(load: Load, up: np.ndarray) -> bool:
    return isinstance(load, Force) and bool(-up @ load.vector > 0.99 * load.size)


def _turned(loads: Iterable[Load], matrix: np.ndarray) -> Iterator[Load]:
    """The forces and gravity alone, times a matrix."""
    for load in loads:
        if isinstance(load, Force):
            yield replace(load, vector=tuple(matrix @ load.vector))
        elif isinstance(load, Gravity):
            yield Gravity(tuple(matrix @ load.acceleration))


def _case(solution: Solution, loads: Iterable[Load]) -> LoadCase:
    return LoadCase.of(solution.problem, solution.material, loads)
