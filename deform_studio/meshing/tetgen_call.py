"""The one call into TetGen. It can crash or hang, so only a child process makes it."""

import numpy as np


def fill_surface(
    points: np.ndarray, faces: np.ndarray, options: dict[str, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes, tetrahedra, and the number of the enclosed region that each tetrahedron is in."""
    from tetgen import TetGen

    nodes, tets, regions, _ = TetGen(points, faces).tetrahedralize(regionattrib=True, **options)
    return np.array(nodes), np.array(tets), np.array(regions).ravel()
