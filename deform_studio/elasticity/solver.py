"""Conjugate gradients on the unknowns that the supports leave free.

The preconditioner is either a factorisation of the whole matrix, which ends in a step or two, or
two levels: a factorisation on the corner nodes added to Jacobi on 3×3 blocks. Two levels are
quicker on sound meshes. Slivers and rubber slow them down, and then the whole matrix takes over.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from deform_studio.elasticity.levels import Level, Operator
from deform_studio.elasticity.mesh import Mesh
from deform_studio.runtime.errors import StudioError
from deform_studio.runtime.progress import report

# Errors are relative, in the energy norm.
TOLERANCE = 1e-7
_WORST_ACCEPTED = 1e-4
_MOST_STEPS = 5000
# Up to this many unknowns the whole matrix is factorised straight away.
_SMALL = 12_000
# Two levels always get this many steps, and then as many more as a factorisation would cost.
_PATIENCE = 70
_MOST_ENTRIES = 2.5e8  # 2 GB
# Cells of lower quality than this, where 1 is a regular tetrahedron, join the coarse level whole.
_SLIVER = 0.25


class Solver:
    """Solves K·u = f on one mesh with one set of supports, for any material.

    `free` (n, 3, 3) projects each node's displacement onto the directions left to it.
    """

    def __init__(self, mesh: Mesh, free: np.ndarray) -> None:
        self._mesh, self._free = mesh, free
        self._held = np.flatnonzero(np.einsum("nii->n", free) < 2.5)
        self._factorise = mesh.cells.shape[1] == 4 or 3 * len(mesh.nodes) <= _SMALL

    def solve(
        self,
        stiffness: sparse.bsr_array,
        forces: np.ndarray,
        tolerance: float = TOLERANCE,
        guess: np.ndarray | None = None,
    ) -> np.ndarray:
        """Displacements (3n, cases) that are zero where held, for forces (3n, cases)."""
        forces = self.project(forces.copy())
        solution = np.zeros_like(forces) if guess is None else guess.copy()

        def multiply(vectors: np.ndarray) -> np.ndarray:
            return self.project(stiffness @ vectors)

        def converges(level: Level, steps: int) -> bool:
            precondition = level.preconditioner(stiffness)
            return _iterate(multiply, precondition, forces, solution, tolerance, steps)

        try:
            if not self._factorise:
                if converges(self._coarse, _PATIENCE):
                    return solution
                self._factorise = self._whole.plan.entries <= _MOST_ENTRIES
            if converges(*((self._whole, 20) if self._factorise else (self._coarse, _MOST_STEPS))):
                return solution
        except np.linalg.LinAlgError as error:
            raise _not_converged() from error
        raise _not_converged()

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Zero the held directions of (3n, cases), in place."""
        by_node = vectors.reshape(len(self._free), 3, -1)
        by_node[self._held] = self._free[self._held] @ by_node[self._held]
        return by_node.reshape(vectors.shape)

    @cached_property
    def _coarse(self) -> Level:
        return Level(self._mesh, self._free, self._mesh.quality() < _SLIVER)

    @cached_property
    def _whole(self) -> Level:
        return Level(self._mesh, self._free, np.ones(len(self._mesh.cells), dtype=bool))


def _iterate(
    multiply: Operator,
    precondition: Operator,
    forces: np.ndarray,
    solution: np.ndarray,
    tolerance: float,
    steps: int,
) -> bool:
    """Improve `solution` in place, all cases together, and say whether it has converged."""

    def error(misfit: np.ndarray) -> float:
        return float(np.sqrt(_ratio(np.abs(misfit), np.abs(_dot(forces, solution))).max()))

    residual = forces - multiply(solution) if solution.any() else forces.copy()
    direction = precondition(residual)
    misfit = _dot(residual, direction)
    for _ in range(steps):
        pushed = multiply(direction)
        length = _ratio(misfit, _dot(direction, pushed))
        solution += length * direction
        residual -= length * pushed
        smoothed = precondition(residual)
        previous, misfit = misfit, _dot(residual, smoothed)
        if error(misfit) <= tolerance:
            # The running residual drifts from the true one when the matrix is nearly singular.
            residual = forces - multiply(solution)
            return error(_dot(residual, precondition(residual))) <= _WORST_ACCEPTED
        report("Solving", float(np.clip(np.log(error(misfit)) / np.log(tolerance), 0, 1)))
        direction = smoothed + _ratio(misfit, previous) * direction
    return False


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.diag(a.T @ b)


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a / b, and zero for a case with nothing to solve."""
    return np.divide(a, b, out=np.zeros_like(a), where=b != 0)


def _not_converged() -> StudioError:
    return StudioError(
        "The solve did not converge, so there is no result. The part may be barely held, or its "
        "mesh may have nearly flat tetrahedra. Hold it over a larger area, mesh it at another "
        "detail, or lower a Poisson's ratio that is close to 0.5."
    )
