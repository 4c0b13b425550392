"""Cells far longer than a wall is thick lock instead of bending, and read too little stress."""

from dataclasses import replace

import numpy as np
import pytest
from manifold3d import Manifold

import deform_studio as ds
from deform_studio.elasticity import Outcome
from deform_studio.elasticity.assessment import convergence
from deform_studio.geometry.mesh.thin_walls import unlocking_sizes, wall_thickness
from deform_studio.meshing.volume import filling
from tests.elasticity.solids import block, extruded

RADIUS, FLOOR, PRESSURE = 6, 0.3, 1.0  # millimetres and megapascals
# A clamped circular plate, from Roark's table 11.2.
STRESS = 0.75 * PRESSURE * (RADIUS / FLOOR) ** 2
SAG = PRESSURE * RADIUS**4 * 12 * (1 - 0.3**2) / (64 * 210e3 * FLOOR**3)


def blind_bore():
    bore = Manifold.cylinder(30, RADIUS, quality=48).translate((40, 40, FLOOR))
    mesh = (Manifold.cube((80, 80, 25)) - bore).to_mesh64()
    solid = ds.tetrahedralize(
        ds.Surface(np.array(mesh.vert_properties), np.array(mesh.tri_verts)), "coarse"
    )
    inside = ds.Box((33, 33, FLOOR / 2), (47, 47, 24.9))
    study = ds.Study(solid, "mm", [ds.Fixed("z+")], [ds.Pressure(inside, 1e6 * PRESSURE)])
    return study.solve("steel", theory="linear")


@pytest.fixture
def evenly_meshed(monkeypatch):
    """As another mesher would leave it."""
    monkeypatch.setattr(filling, "unlocking_sizes", lambda *surface, most_faces: None)
    return blind_bore()


def test_the_floor_of_a_blind_bore_bends_as_a_clamped_plate():
    result = blind_bore()
    assert result.distance_moved.max() == pytest.approx(SAG, rel=0.1)
    assert result.verdict().stress == pytest.approx(1e6 * STRESS, rel=0.1)


def test_a_mesh_that_locks_is_still_judged_rightly_and_is_said_to_be_too_stiff(evenly_meshed):
    assert evenly_meshed.distance_moved.max() < SAG / 3
    verdict = evenly_meshed.verdict()
    assert verdict.stress == pytest.approx(1e6 * STRESS, rel=0.15)
    assert "too coarse for its thin walls" in str(verdict)


def test_walls_that_cannot_be_resolved_never_hold(evenly_meshed, monkeypatch):
    cells = len(evenly_meshed.solid.tets)
    monkeypatch.setattr(convergence, "TUNING", replace(convergence.TUNING, most_cells=cells))
    verdict = evenly_meshed.verdict()
    assert verdict.factor > 2
    assert verdict.outcome == Outcome.MARGINAL
    assert "too many thin walls" in verdict.headline


def test_every_face_of_a_plate_finds_the_other_side():
    plate = block((200, 200, 0.8), (20, 20, 1))
    walls, opposite = wall_thickness(plate.points, plate.faces, reach=5)
    assert walls[opposite >= 0] == pytest.approx([0.8] * 1600)


def test_a_knife_edge_and_a_well_meshed_plate_need_no_refining():
    knife = ds.tetrahedralize(extruded([(0, -2), (40, 0), (0, 2)], 60), "coarse")
    for solid in (knife, block((200, 200, 0.8), (20, 20, 1))):
        assert unlocking_sizes(solid.points, solid.faces) is None
