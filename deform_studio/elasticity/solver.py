"""Conjugate gradients on the unknowns that the supports leave free.

The preconditioner is either a factorisation of the whole matrix, which ends in a step or two, or
two levels: a factorisation on the corner nodes added to Jacobi on 3×3 blocks. Two levels are
quicker on sound meshes. Slivers and rubber slow them down, and then the whole matrix takes over.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from deform_studio.elasticity.cholesky import Cholesky, Elimination
from deform_studio.elasticity.dissection import dissect
from deform_studio.elasticity.graphs import adjacency
from deform_studio.elasticity.mesh import Mesh
from deform_studio.runtime.errors import StudioError
from deform_studio.runtime.progress import report

Operator = Callable[[np.ndarray], np.ndarray]

# Errors are relative, in the energy norm.
TOLERANCE = 1e-7
_WORST_ACCEPTED = 1e-4
_MOST_STEPS = 5000
# Up to this many unknowns the whole matrix is factorised straight away.
_SMALL = 12_000
# Two levels always get this many steps, and then as many more as a factorisation would cost.
_PATIENCE = 70
_MOST_ENTRIES = 2.5e8  # 2 GB
_LEAF_CORNERS = 40


class Solver:
    """Solves K·u = f on one mesh with one set of supports, for any material.

    `free` (n, 3, 3) projects each node's displacement onto the directions left to it.
    """

    def __init__(self, mesh: Mesh, free: np.ndarray) -> None:
        self._mesh, self._free = mesh, free
        self._held = np.flatnonzero(np.einsum("nii->n", free) < 2.5)
        self._factorise = mesh.cells.shape[1] == 4 or 3 * len(mesh.nodes) <= _SMALL
        self._corner_graph = adjacency(
            np.searchsorted(mesh.corners, mesh.cells[:, :4]), len(mesh.corners)
        )

    def solve(
        self, stiffness: sparse.bsr_array, forces: np.ndarray, tolerance: float = TOLERANCE
    ) -> np.ndarray:
        """Displacements (3n, cases) that are zero where held, for forces (3n, cases)."""
        forces = self.project(forces.copy())
        solution = np.zeros_like(forces)

        def multiply(vectors: np.ndarray) -> np.ndarray:
            return self.project(stiffness @ vectors)

        def converges(precondition: Operator, steps: int) -> bool:
            return _iterate(multiply, precondition, forces, solution, tolerance, steps)

        try:
            if not self._factorise:
                levels = self._two_levels(stiffness)
                if converges(levels, _PATIENCE):
                    return solution
                if self._whole_plan.entries > _MOST_ENTRIES:
                    if converges(levels, _MOST_STEPS):
                        return solution
                    raise _not_converged()
                del levels
                self._factorise = True
            if converges(self._whole(stiffness), 20):
                return solution
        except np.linalg.LinAlgError as error:
            raise _not_converged() from error
        raise _not_converged()

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Zero the held directions of (3n, cases), in place."""
        by_node = vectors.reshape(len(self._free), 3, -1)
        by_node[self._held] = self._free[self._held] @ by_node[self._held]
        return by_node.reshape(vectors.shape)

    def _two_levels(self, stiffness: sparse.bsr_array) -> Operator:
        report("Factorising")
        free, corners = self._free, self._mesh.corners
        weights = self._mesh.interpolation()
        rows = np.arange(len(free)).repeat(np.diff(weights.indptr))
        blocks = weights.data[:, None, None] * free[rows] @ free[corners[weights.indices]]
        up = sparse.bsr_array(
            (blocks, weights.indices, weights.indptr), shape=(3 * len(free), 3 * len(corners))
        )
        coarse = Cholesky(_restricted(stiffness, up, free[corners]), self._corner_plan)
        diagonal = stiffness.data[_diagonal_slots(stiffness)]
        jacobi = _scalar(_block_diagonal(free @ np.linalg.inv(_filled(diagonal, free)) @ free))
        up = _scalar(up)
        down = up.T
        return lambda residual: jacobi @ residual + up @ coarse.solve(down @ residual)

    def _whole(self, stiffness: sparse.bsr_array) -> Operator:
        report("Factorising")
        matrix = _restricted(stiffness, _block_diagonal(self._free), self._free)
        factor = Cholesky(matrix, self._whole_plan)
        return lambda residual: self.project(factor.solve(residual))

    def _corner_groups(self, leaf: int) -> np.ndarray:
        return dissect(self._mesh.nodes[self._mesh.corners], self._corner_graph, leaf)

    @cached_property
    def _corner_plan(self) -> Elimination:
        return Elimination(self._corner_graph, self._corner_groups(_LEAF_CORNERS))

    @cached_property
    def _whole_plan(self) -> Elimination:
        mesh = self._mesh
        # Unused nodes go in small groups of their own, and an edge goes with its earlier end.
        groups = -1 - np.cumsum(~mesh.used) // _LEAF_CORNERS
        groups[mesh.corners] = self._corner_groups(
            _LEAF_CORNERS if mesh.cells.shape[1] == 4 else 14
        )
        return Elimination(adjacency(mesh.cells, len(mesh.nodes)), groups[mesh.parents].min(axis=1))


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


def _restricted(
    stiffness: sparse.bsr_array, up: sparse.bsr_array, free: np.ndarray
) -> sparse.bsr_array:
    """upᵀ·K·up, with a stand-in stiffness in the held directions so that it can be factorised."""
    matrix = up.T @ (stiffness @ up)
    slots = _diagonal_slots(matrix)
    matrix.data[slots] = _filled(matrix.data[slots], free)
    return matrix


def _filled(diagonal: np.ndarray, free: np.ndarray) -> np.ndarray:
    return free @ diagonal @ free + (np.median(diagonal[:, 0, 0]) or 1.0) * (np.eye(3) - free)


def _diagonal_slots(matrix: sparse.bsr_array) -> np.ndarray:
    rows = np.arange(len(matrix.indptr) - 1).repeat(np.diff(matrix.indptr))
    return np.flatnonzero(rows == matrix.indices)


def _block_diagonal(blocks: np.ndarray) -> sparse.bsr_array:
    return sparse.bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1)))


def _scalar(matrix: sparse.bsr_array) -> sparse.csr_array:
    scalar = matrix.tocsr()
    scalar.eliminate_zeros()
    return scalar


def _not_converged() -> StudioError:
    return StudioError(
        "The solve did not converge, so there is no result. The part may be barely held, or its "
        "mesh may have nearly flat tetrahedra. Hold it over a larger area, mesh it at another "
        "detail, or lower a Poisson's ratio that is close to 0.5."
    )
