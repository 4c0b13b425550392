"""Prints against hollow-section theory, and against a mesh that follows the walls."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.elasticity import Printed, PrintSettings, make_it_hold
from deform_studio.elasticity.fem.grading import Grading
from deform_studio.elasticity.fem.mesh import Mesh
from deform_studio.elasticity.printing.printed import as_made
from deform_studio.elasticity.printing.walls import NODES, WHOLE
from tests.elasticity.solids import block, cantilever, extruded, rectangle

BEAM = block((200, 20, 20), (20, 2, 2))


@pytest.mark.parametrize("solid", [BEAM, None], ids=["regular", "meshed"])
def test_an_empty_beam_is_a_hollow_section_though_its_wall_is_far_thinner_than_a_cell(solid):
    solid = solid or ds.tetrahedralize(extruded(rectangle(200, 20), 20), size=9)
    result = cantilever(solid, force=(0, 0, -5)).solve(Printed("PLA", "0.5 mm", 0))
    second_moment, shear = (20**4 - 19**4) / 12, 3000 / 2.72 * 2 * 19.5 * 0.5
    sag = 5 * 200**3 / (3 * 3000 * second_moment) + 5 * 200 / shear
    assert result.distance_moved.max() == pytest.approx(sag, rel=0.05)
    assert result.mass == pytest.approx(1240e-9 * (200 * 400 - 199 * 19**2), rel=0.02)
    bending = 5 * 10 / second_moment * 1e6
    assert result.probe((100, 10, 20)).von_mises == pytest.approx(100 * bending, rel=0.05)
    assert result.verdict("x").stress == pytest.approx(200 * bending, rel=0.1)


def test_skins_lie_across_the_build_direction():
    settings = PrintSettings("1 mm", 0.2, top="3 mm", bottom="2 mm", build_direction="z")
    mesh = Mesh.of(BEAM, 1e-3)
    core = 198 * 18 * 15 / (200 * 20 * 20)
    assert settings.on(mesh).density.fractions.mean() == pytest.approx(1 - 0.8 * core, rel=0.02)
    places = np.array([(100, 10, 18.5), (100, 10, 1), (100, 2, 10.0)])
    assert settings.depth(BEAM, "mm", places) == pytest.approx([0.5, 0.5, 2])


@dataclass(frozen=True)
class MeshedApart(PrintSettings):
    """For a mesh whose every cell is all wall or all core, which needs no clipping."""

    def on(self, mesh):
        x, y, z = mesh.points[mesh.cells[:, :4]].mean(axis=1).T
        core = (abs(y - 4) < 3) & (x > 1) & (z > 1) & ((x < 23) & (z < 7) | (x < 7) & (z < 19))
        stiffness = np.where(core, self.core_stiffness, 1)[:, None] * WHOLE
        at_nodes = np.full(len(mesh.nodes), self.core_stiffness)
        at_nodes[mesh.cells[~core]] = 1
        return Grading.from_samples(NODES, stiffness, stiffness, at_nodes, np.ones(10))


def test_a_hook_agrees_with_a_mesh_that_follows_its_walls():
    def solved(cell, settings):
        cells = np.array([24, 8, 20]) // cell
        hook = block((24, 8, 20), cells, keep=lambda c: (c[:, 0] < 8) | (c[:, 2] < 8))
        study = ds.Study(hook, "mm", [ds.Fixed("z+")], [ds.Force("x+", (0, 0, -10))])
        return study.solve(Printed.of("PLA", settings), theory="linear")

    ours, apart = solved(4, PrintSettings("1 mm", 0.15)), solved(1, MeshedApart("1 mm", 0.15))
    assert ours.distance_moved.max() == pytest.approx(apart.distance_moved.max(), rel=0.15)
    assert ours.verdict().stress == pytest.approx(apart.verdict().stress, rel=0.15)


def test_a_filament_is_a_print_unless_it_is_said_to_be_solid():
    assert as_made("PLA", BEAM).settings == PrintSettings()
    assert as_made(Printed("PLA", infill="100%"), BEAM).grading is None
    assert not isinstance(as_made("steel", BEAM), Printed)
    sliced = {"wall_mm": 1.6, "top_mm": 1.0, "infill": 0.3, "pattern": "gyroid"}
    settings = as_made("PETG", replace(BEAM, metadata={"print_settings": sliced})).settings
    assert settings == PrintSettings("1.6 mm", 0.3, "1 mm", None, "gyroid", "z")


@pytest.mark.parametrize(
    "values", [{"wall": 0.9}, {"wall": "0 mm"}, {"infill": 15}, {"pattern": "plaid"}]
)
def test_unclear_settings_are_refused(values):
    with pytest.raises(ds.InputError):
        Printed("PLA", **values)


def test_a_permanent_load_keeps_the_settings_and_lowers_stiffness_and_strength():
    printed = Printed("PLA", infill=0.3)
    lasting = printed.sustained()
    assert lasting == lasting.sustained()
    assert lasting.settings == printed.settings
    assert (lasting.young, lasting.layer_strength) == pytest.approx((0.35 * 3e9, 0.35 * 17e6))
    assert ds.Material.named("steel").sustained().young == 210e9


def test_make_it_hold_turns_the_part_and_finds_the_lightest_print_or_none():
    solid = block((20, 20, 80), (2, 2, 6))

    def study(newtons):
        return ds.Study(solid, "mm", [ds.Fixed("z-")], [ds.Force("z+", (newtons, 0, 0))])

    advice = make_it_hold(study(140), "PLA")
    settings = advice.printed.settings
    assert settings.build_direction != "z+"
    assert advice.verdict.outcome == "holds"
    # Two perimeters give 27 MPa, and three give 19 MPa, of the 22 MPa that a factor of 2 allows.
    assert (settings.wall, settings.infill) == pytest.approx((1.35e-3, 0.1))
    hopeless = make_it_hold(study(1000), "PLA")
    assert hopeless.printed is None
    assert "No settings reach" in hopeless.text


def test_a_prints_factor_at_a_corner_and_at_a_clamps_rim_does_not_depend_on_the_mesh():
    bracket = extruded([(0, 0), (40, 0), (40, 8), (8, 8), (8, 40), (0, 40)], 10)
    for clamp in (ds.Side("y+"), ds.Side("x-", 0.47)):
        coarse, fine = (
            ds.Study(
                ds.tetrahedralize(bracket, size=size),
                "mm",
                [ds.Fixed(clamp)],
                [ds.Force("x+", (0, -10, 0))],
            )
            .solve("PLA", theory="linear")
            .verdict()
            for size in (5, 2.5)
        )
        assert coarse.factor == pytest.approx(fine.factor, rel=0.07)


def test_a_foot_crushes_the_infill_under_it_however_large_the_print():
    foot = ds.Force(ds.Box((39.9, 39.9, 59), (60.1, 60.1, 61)), (0, 0, -400))
    study = ds.Study(block((100, 100, 60), (5, 5, 3)), "mm", [ds.Fixed("z-")], [foot])
    verdict = study.solve(Printed("PLA"), theory="linear").verdict("z")
    assert verdict.mode == "infill giving way"
    assert verdict.stress == pytest.approx(1e6, rel=0.25)  # the foot's pressure


def test_twisting_an_upright_shaft_shears_its_layers_apart():
    turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    shaft = ds.tetrahedralize(extruded(5 * np.c_[np.cos(turn), np.sin(turn)], 30), size=3)
    study = ds.Study(shaft, "mm", [ds.Fixed("z-")], [ds.Torque("z+", (0, 0, 1))])
    verdict = study.solve(Printed("ASA", infill=1), theory="linear").verdict("z")
    assert verdict.mode == "layers parting"
    assert verdict.stress == pytest.approx(16 / (np.pi * 0.01**3), rel=0.1)


def test_the_walls_of_a_hollow_print_bend_most_at_its_hidden_corners():
    sides = ds.Side("y-") | ds.Side("y+") | ds.Side("z-") | ds.Side("z+")
    tube = block((60, 20, 20), (12, 5, 5))
    study = ds.Study(tube, "mm", [ds.Fixed("x-")], [ds.Pressure(sides, 1e4)])
    verdict = study.solve(Printed("PLA", pattern="lightning"), theory="linear").verdict("z")
    span, wall = 19.1, 0.9  # a closed frame, at the inner face of the next wall
    moment = span**2 / 12 - span / 2 * wall / 2
    assert verdict.stress == pytest.approx(1e4 * (6 * moment / wall**2 - 10 / wall), rel=0.15)
