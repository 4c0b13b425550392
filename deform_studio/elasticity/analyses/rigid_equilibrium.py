"""Whether one-sided supports can balance the loads at all, with the part taken as rigid.

Each point of contact offers forces in its cone of friction, and a two-sided support offers any.
The loads are balanced if they are a non-negative mix of those (Lawson and Hanson's NNLS).
"""

from enum import StrEnum

import numpy as np

from deform_studio.elasticity.conditions import Against, Resting
from deform_studio.elasticity.fem.bores import across
from deform_studio.elasticity.fem.contact import ROUNDING, Contact
from deform_studio.elasticity.fem.problem import Problem

_SIDES = 16  # of the pyramid that stands for a cone of friction
_PIN_FRICTION = 0.1


class Loose(StrEnum):
    """How a part gets away from supports that cannot hold it."""

    SLIDES = "slides"
    TIPS = "tips"
    LIFTS = "lifts"
    TURNS = "turns"


class RigidPart:
    """A part under nodal `forces` (n, 3), whose jaws are pushed by `drives` (supports, 3).

    Each force that a support can give is a row: the force, its moment, and its share in each jaw.
    """

    def __init__(
        self,
        problem: Problem,
        contact: Contact,
        forces: np.ndarray,
        drives: np.ndarray,
        moved: np.ndarray | float = 0.0,
    ) -> None:
        """The forces act where their nodes have `moved` to."""
        self._contact, self._forces, points = contact, forces, contact.points
        self._pushes = [
            drives[jaw] @ points.normals[points.supports == jaw][0] for jaw in contact.jaws
        ]
        self._total = np.linalg.norm(forces, axis=1).sum() + sum(self._pushes)
        nodes = problem.mesh.nodes
        resultant = self._rows(nodes + moved, forces).sum(axis=0)
        self._wanted = np.r_[-resultant[:6], self._pushes] / (self._total or 1)

        places = nodes[points.nodes] - points.gaps[:, None] * points.normals
        self._pressing = self._rows(places, points.normals)
        self._pressing[:, 6:] = points.supports[:, None] == contact.jaws
        self._rubbing = [
            self._rows(places, way) for way in _tangents(points.normals, self._wanted[:3])
        ]
        self._two_sided = [self._rows(places, points.axes)]
        if contact.turning is not None:
            turning = self._rows(places, contact.turning / contact.size)
            self._two_sided.append(turning.sum(axis=0, keepdims=True))
        for one in problem.constraints.two_sided:
            rows = self._rows(nodes[one.nodes.repeat(3)], one.directions.reshape(-1, 3))
            self._two_sided.append(rows)
        floor = any(isinstance(one, Resting) for one in problem.supports)
        walls = [floor and isinstance(one, Against) for one in problem.supports]
        self._off_walls = ~np.array(walls)[points.supports]

    def looseness(self, grip: float = 1.0, smooth_walls: bool = False) -> Loose | None:
        """None if the loads can be balanced, with the fraction `grip` of the friction.

        A rigid part can wedge itself between a floor and a rough wall, as a real one may not.
        """
        if min(self._pushes, default=0) < 0:
            return Loose.LIFTS
        if self._contact.hinged and self._swings():
            return Loose.TURNS
        friction = grip * self._contact.points.friction * (self._off_walls | (not smooth_walls))
        first, second = (friction[:, None] * one for one in self._rubbing)
        cones = [
            self._pressing + np.cos(angle) * first + np.sin(angle) * second
            for angle in np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
        ]
        if _balances(self._wanted, np.vstack(cones), self._two_sided):
            return None
        never_slipping = self._gripping(self._off_walls)
        if _balances(self._wanted, self._pressing, never_slipping):
            return Loose.SLIDES
        forces_only = [rows[:, :3] for rows in never_slipping]
        if not _balances(self._wanted[:3], self._pressing[:, :3], forces_only):
            return Loose.LIFTS
        return Loose.TURNS if self._contact.bores else Loose.TIPS

    def settled_gaps(self) -> np.ndarray:
        """The gaps once a part with round or uneven feet has rocked to where it stands.

        It stands on the forces that do least work in closing their gaps. That is a linear
        programme, whose reduced costs are the gaps that remain.
        """
        from scipy.optimize import linprog

        gaps, size = self._contact.points.gaps, self._contact.size
        rest = _unspanned(self._gripping(True))
        if not gaps.any() or not rest.size:
            return gaps
        found = linprog(gaps / size, A_eq=(self._pressing @ rest).T, b_eq=self._wanted @ rest)
        if not found.success:
            return gaps
        return size * np.where(found.lower.marginals > ROUNDING, found.lower.marginals, 0)

    def _gripping(self, where: np.ndarray | bool) -> list[np.ndarray]:
        rough = (self._contact.points.friction > 0) & where
        return self._two_sided + [one[rough] for one in self._rubbing]

    def _rows(self, places: np.ndarray, forces: np.ndarray) -> np.ndarray:
        moments = np.cross(places / self._contact.size, forces)
        return np.hstack([forces, moments, np.zeros((len(places), len(self._pushes)))])

    def _swings(self) -> bool:
        bore = self._contact.bores[0]
        arms = across(self._contact.mesh.nodes - bore.centre, bore.axis)
        moment = np.cross(arms, self._forces).sum(axis=0) @ bore.axis
        # Loads that push towards the pin would topple the part, like a pendulum on its head.
        toppling = -np.vdot(arms, self._forces)
        return max(abs(moment), toppling) > _PIN_FRICTION * bore.radius * self._total


def _tangents(normals: np.ndarray, force: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two unit tangents, the first along `force`, so that plain sliding is judged exactly."""
    first = across(force + 1e-9 * np.array([0.53, 0.31, 0.79]), normals)
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return first, np.cross(normals, first)


def _balances(wanted: np.ndarray, one_way: np.ndarray, either_way: list[np.ndarray]) -> bool:
    from scipy.optimize import nnls

    rest = _unspanned(either_way)
    # Rounded, or a large enough multiple of a rounding error would balance anything.
    return not rest.size or nnls((one_way @ rest).T.round(10), wanted @ rest)[1] < 1e-6


def _unspanned(rows: list[np.ndarray]) -> np.ndarray:
    """Columns that span what these forces cannot balance, whatever their sizes and signs."""
    spanning = np.vstack(rows)
    sizes, axes = np.linalg.eigh(spanning.T @ spanning)
    return axes[:, sizes <= 1e-12 * sizes[-1]]
