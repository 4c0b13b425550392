import numpy as np
import pytest
import trimesh

import deform_studio as ds


@pytest.fixture(scope="session")
def surface():
    """Makes one Surface of some trimesh meshes."""

    def make(*meshes):
        mesh = trimesh.util.concatenate(meshes)
        return ds.Surface(np.array(mesh.vertices), np.array(mesh.faces))

    return make


@pytest.fixture(scope="session")
def block():
    """Makes the 12-triangle box between two corners."""
    return lambda low, high: trimesh.creation.box(bounds=[low, high])


@pytest.fixture(scope="session")
def skin_of():
    """The boundary of a solid as trimesh sees it, after checking that the solid is sound."""

    def skin(solid):
        assert solid.signed_volumes.min() > 0
        assert len(np.unique(solid.tets)) == len(solid.points)
        boundary = solid.boundary()
        mesh = trimesh.Trimesh(boundary.points, boundary.faces, process=False)
        assert mesh.is_watertight
        assert mesh.volume == pytest.approx(solid.volume)
        return mesh

    return skin
