"""Which points of contact can hold a buckle back.

A floor or a wall only pushes, so a part that lies lightly on it buckles away from it. A brace must
bear about 2% of the force in what it steadies (Winter, 1960), so the most lightly pressed points,
up to that share of the loads, count for nothing.
"""

from dataclasses import replace

import numpy as np

from deform_studio.elasticity.analyses.contact_state import ContactState
from deform_studio.elasticity.fem.problem import Problem
from deform_studio.elasticity.fem.rigid_body import rigid_motions

_BRACE = 0.02
_FRINGE = 0.25  # of what a support touches: up to this much is just the rim of a firm contact


def bracing(problem: Problem, state: ContactState, force: float) -> ContactState:
    """The `state`, with its lightly pressed points open, in a part that carries this `force`."""
    points = state.contact.points
    # A pin surrounds its hole, and holds it whichever way it goes.
    rows = np.flatnonzero(state.closed & ~points.axes.any(axis=1))
    pressed = (state.stiffness * np.maximum(state.depth, 0))[rows]
    order = np.argsort(pressed / points.stiffness[rows])
    light = np.zeros_like(state.closed)
    light[rows[order]] = np.cumsum(pressed[order]) < _BRACE * force
    of_light, of_all = (
        np.bincount(points.supports, points.stiffness * one) for one in (light, state.closed)
    )
    light &= (of_light > _FRINGE * of_all)[points.supports]
    if not light.any():
        return state
    closed = state.closed & ~light
    kept = _steadying(problem, state, closed, light)
    return replace(
        state,
        closed=closed | kept,
        slipping=state.slipping & ~kept,
        depth=state.depth * np.where(points.friction > 0, state.firmness, 1),
        firmness=1.0,
    )


def _steadying(
    problem: Problem, state: ContactState, closed: np.ndarray, light: np.ndarray
) -> np.ndarray:
    """The few `light` points, far apart, without which the part would be free to move."""
    nodes, contact = problem.mesh.nodes / state.contact.size, state.contact
    motions = rigid_motions(nodes[contact.points.nodes])
    held = [motions[closed]]
    held += [
        one.directions @ rigid_motions(nodes[one.nodes]) for one in problem.constraints.two_sided
    ]
    resisted = sum(np.einsum("kia,kib->ab", one, one) for one in held)
    kept = np.zeros_like(light)
    for _ in range(3):
        sizes, axes = np.linalg.eigh(resisted)
        if not (free := axes[:, sizes <= 1e-12 * sizes[-1]]).size:
            break
        best = (((motions @ free) ** 2).sum(axis=(1, 2)) * light).argmax()
        kept[best] = True
        resisted = resisted + motions[best].T @ motions[best]
    return kept
