"""Assembly of the global matrices, each as a sparse product Bᵀ·W·B over the quadrature points."""

from functools import cached_property

import numpy as np
from scipy import sparse

from deform_studio.elasticity.fem.block_sparse import one_blas_thread
from deform_studio.elasticity.fem.elements import element, map_cells
from deform_studio.elasticity.fem.grading import Grading
from deform_studio.elasticity.fem.mesh import Mesh
from deform_studio.runtime.progress import check_cancelled, report

_BLOCKS_IN_CACHE = 4096


class Assembly:
    """What a mesh contributes whatever the material. Degrees of freedom are 3·node + axis.

    `gradients` (T, Q, 3, n) are those of each cell's n basis functions at its Q quadrature points,
    and `weights` (T, Q) the volumes that those points stand for. All matrices have one pattern: an
    entry or a 3×3 block for each pair of nodes that share a cell, and for each node with itself.
    """

    @one_blas_thread()
    def __init__(self, mesh: Mesh, grading: Grading | None = None) -> None:
        report("Assembling")
        self.mesh, self.grading = mesh, grading
        self.gradients, self._volumes = map_cells(
            mesh.nodes, mesh.cells, mesh.solid.tets.shape[1] == 4
        )
        self.weights = self._volumes
        if grading is not None:
            # Gradients are linear within a cell, so those at any points are a mix of the usual.
            mix = element(10).extrapolation(grading.stiffness.points)
            self._unmix = np.linalg.inv(mix)
            self.gradients = np.einsum("tqp,tpin->tqin", mix, self.gradients, optimize=True)
            self.weights = self._volumes * grading.stiffness.fractions[:, None]
        # B has a row of blocks for each cell, and a last one of zeros for each unused node.
        unused = np.flatnonzero(~mesh.used)
        self._columns = np.r_[mesh.cells.ravel(), unused].astype(np.int32)
        starts = np.arange(0, mesh.cells.size, mesh.cells.shape[1])
        self._starts = np.r_[starts, mesh.cells.size : len(self._columns) + 1].astype(np.int32)

    def stiffness(self, lam: float, mu: float) -> sparse.bsr_array:
        """K = λ·Kλ + μ·Kμ, before any support is applied."""
        return self.isotropic(self.gradients, self.weights, lam, mu)

    @one_blas_thread()
    def isotropic(
        self, gradients: np.ndarray, weights: np.ndarray, lam: float, mu: float
    ) -> sparse.bsr_array:
        """The blocks λ·G + μ·(Gᵀ + tr(G)·I), where G = ∫ ∇Nₐ ⊗ ∇N_b."""
        right = gradients.transpose(0, 3, 1, 2)
        matrix = self._product(right * weights[:, None, :, None], right)
        identity = np.eye(3)
        mixing = (
            lam * np.einsum("ik,jl->ijkl", identity, identity)
            + mu * np.einsum("il,jk->ijkl", identity, identity)
            + mu * np.einsum("ij,kl->ijkl", identity, identity)
        ).reshape(9, 9)
        blocks = matrix.data.reshape(-1, 9)
        for start in range(0, len(blocks), _BLOCKS_IN_CACHE):
            run = slice(start, start + _BLOCKS_IN_CACHE)
            blocks[run] = blocks[run] @ mixing
        return matrix

    def geometric_stiffness(self, stress: np.ndarray) -> sparse.csr_array:
        """∫ ∇Nₐ·σ ∇N_b (n, n), which acts on each axis alike, from stresses (T, Q, 3, 3)."""
        count, _, _, width = self.gradients.shape
        weighted = (stress * self.weights[..., None, None]) @ self.gradients
        left, right = (
            part.reshape(count, -1, width, 1).swapaxes(1, 2) for part in (weighted, self.gradients)
        )
        return _scalar(self._product(left, right))

    def mass(self) -> sparse.csr_array:
        """The consistent mass matrix ∫ Nₐ·N_b (n, n) at unit density."""
        tet = element(self.mesh.cells.shape[1], degree=4)
        if self.grading is not None:  # so that a wall's mass is not put on the nodes of its core
            places = self.grading.density.points
            right = tet.values(places.reshape(-1, 3)).reshape(len(places), 4, -1).mT[..., None]
            return _scalar(self._product(right * self._masses[:, None, :, None], right))
        # Volume per unit of reference volume, which varies within a curved cell.
        own = element(self.mesh.cells.shape[1])
        jacobians = self._volumes / own.weights @ own.extrapolation(tet.points).T
        values = tet.values(tet.points).T[None, :, :, None]
        left = values * (jacobians * tet.weights)[:, None, :, None]
        return _scalar(self._product(left, np.broadcast_to(values, left.shape)))

    def gradients_of(
        self, field: np.ndarray, cells: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """∂uᵢ/∂xⱼ at the quadrature points as (T, Q, j, i), from a nodal field (n, 3)."""
        count, points, _, width = (gradients := self.gradients[cells]).shape
        inside = gradients.reshape(count, 3 * points, width) @ field[self.mesh.cells[cells]]
        return inside.reshape(count, points, 3, 3)

    def internal_forces(
        self, stress: np.ndarray, cells: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """∫ Pᵢⱼ ∂Nₐ/∂xⱼ (n, 3), from stresses as (T, Q, j, i)."""
        count, points, _, width = (gradients := self.gradients[cells]).shape
        weighted = (stress * self.weights[cells, :, None, None]).reshape(count, 3 * points, 3)
        forces = gradients.reshape(count, 3 * points, width).swapaxes(1, 2) @ weighted
        nodes, size = self.mesh.cells[cells].ravel(), len(self.mesh.nodes)
        return np.column_stack([np.bincount(nodes, axis, size) for axis in forces.reshape(-1, 3).T])

    def _product(self, left: np.ndarray, right: np.ndarray) -> sparse.bsr_array:
        """Σ leftₐᵀ·right_b over cells, from a block (T, n, rows, columns) for each node."""
        check_cancelled()
        factors = []
        for blocks in (left, right):
            data = np.zeros((len(self._columns), *blocks.shape[2:]))
            data[: self.mesh.cells.size].reshape(blocks.shape)[...] = blocks
            factors.append(sparse.bsr_array((data, self._columns, self._starts)))
        return factors[0].T @ factors[1]

    @cached_property
    def nodal_volumes(self) -> np.ndarray:
        """∫ Nₐ for each node: its share of the mass, as a volume of the solid material."""
        tet = element(self.mesh.cells.shape[1])
        places = tet.points if self.grading is None else self.grading.density.points
        values = tet.values(places.reshape(-1, 3)).reshape(*places.shape[:-1], -1)
        shares = self._masses[:, None] @ values
        return np.bincount(self.mesh.cells.ravel(), shares.ravel(), len(self.mesh.nodes))

    @property
    def _masses(self) -> np.ndarray:
        if self.grading is None:
            return self._volumes
        return self._volumes * self.grading.density.fractions[:, None]

    def at_usual_points(self, values: np.ndarray, cells: np.ndarray | slice) -> np.ndarray:
        """Values (k, Q, c) at these cells' quadrature points, as at the element's own rule."""
        return values if self.grading is None else self._unmix[cells] @ values

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        """A field (n, ...) recovered from its values (T, Q, ...) at the quadrature points.

        Each cell's linear field is carried to its nodes, and cells are averaged by volume, so that
        a sliver cannot spoil a node. On the surface only cells with a face there count, since the
        larger ones behind them would blunt a peak.
        """
        tet = element(self.mesh.cells.shape[1])
        usual = self.at_usual_points(values.reshape(*values.shape[:2], -1), slice(None))
        by_cell = tet.extrapolation(tet.space.node_coors) @ usual
        averaged = self._averaging @ by_cell.reshape(self.mesh.cells.size, -1)
        return averaged.reshape(-1, *values.shape[2:])

    @cached_property
    def _averaging(self) -> sparse.csc_array:
        mesh, count = self.mesh, len(self.mesh.nodes)
        counted = np.bincount(mesh.faces.ravel(), minlength=count)[mesh.cells] == 0
        face, place, _ = np.nonzero(mesh.cells[mesh.owners, :, None] == mesh.faces[:, None])
        counted[mesh.owners[face], place] = True
        nodes, volumes = (
            mesh.cells.ravel(),
            (counted * self.weights.sum(axis=1)[:, None]).ravel(),
        )
        weights = volumes / np.bincount(nodes, volumes, count)[nodes]
        return sparse.csc_array((weights, nodes, np.arange(len(nodes) + 1)), (count, len(nodes)))


def _scalar(matrix: sparse.bsr_array) -> sparse.csr_array:
    """A matrix of 1×1 blocks, with its entries in the same order."""
    return sparse.csr_array((matrix.data.ravel(), matrix.indices, matrix.indptr), matrix.shape)


def surface_integrals(
    mesh: Mesh, chosen: np.ndarray, positions: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Over the chosen boundary faces, each node's ∫ Nₐ dA (n,) and outward ∫ Nₐ n dA (n, 3)."""
    faces, triangle = mesh.faces[chosen], element(6)
    tangents = np.einsum(
        "qdn,fni->dfqi",
        triangle.gradients(triangle.points),
        (mesh.nodes if positions is None else positions)[faces],
    )
    outward = np.cross(tangents[0], tangents[1]) * triangle.weights[:, None]
    values = triangle.values(triangle.points)
    areas, vectors = np.zeros(len(mesh.nodes)), np.zeros_like(mesh.nodes)
    np.add.at(areas, faces, np.linalg.norm(outward, axis=2) @ values)
    np.add.at(vectors, faces, values.T @ outward)
    return areas, vectors
