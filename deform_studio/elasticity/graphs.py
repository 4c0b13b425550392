"""Which nodes and cells of a mesh are neighbours."""

import numpy as np
from scipy import sparse


def _incidence(cells: np.ndarray, node_count: int) -> sparse.csr_array:
    """Which nodes each cell has, as a (cells, nodes) matrix of ones."""
    starts = np.arange(0, cells.size + 1, cells.shape[1], dtype=np.int32)
    return sparse.csr_array(
        (np.ones(cells.size, np.float32), cells.ravel().astype(np.int32), starts),
        shape=(len(cells), node_count),
    )


def adjacency(cells: np.ndarray, node_count: int) -> sparse.csr_array:
    """Which nodes share a cell. Every node is its own neighbour, and rows are sorted."""
    members = _incidence(cells, node_count)
    itself = sparse.eye_array(node_count, dtype=np.float32, format="csr")
    # The matrix is symmetric, and transposing it is the quickest way to sort its rows.
    return (members.T.tocsr() @ members + itself).T.tocsr()


def touching(cells: np.ndarray, others: np.ndarray, shared: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of `cells`, in order, and rows of `others` with exactly `shared` nodes in common."""
    count = int(max(cells.max(), others.max())) + 1
    common = (_incidence(cells, count) @ _incidence(others, count).T).tocoo()
    chosen = common.data == shared
    return common.row[chosen], common.col[chosen]
