import numpy as np
import pytest

import deform_studio as ds


@pytest.fixture
def opened(tmp_path):
    """Save text or bytes under a name, and read the file."""

    def save_and_read(name, data):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return ds.read(path)

    return save_and_read


@pytest.fixture
def scan():
    """A cloud at survey coordinates, with a field of each usual kind."""
    random = np.random.default_rng(0)
    normal = random.normal(size=(300, 3))
    fields = {
        "colour": random.integers(0, 256, (300, 3), np.uint8),
        "normal": normal / np.linalg.norm(normal, axis=1, keepdims=True),
        "intensity": random.integers(0, 5000, 300, np.uint16),
        "part": random.integers(-1, 9, 300, np.int32),
        "stress": random.normal(size=(300, 3, 3)),
    }
    points = random.uniform(0, 30, (300, 3)) + np.array([639_900, 4_851_400, 80])
    return ds.Cloud(points.round(3), fields=fields)


@pytest.fixture
def block():
    """A 3 × 2 × 1 box of tetrahedra."""
    import pyvista as pv

    grid = pv.ImageData(dimensions=(7, 5, 3), spacing=(0.5, 0.5, 0.5)).triangulate()
    return ds.Solid(np.array(grid.points, float), np.array(grid.cells_dict[10]))
