"""Linear buckling against Timoshenko and Gere's Theory of Elastic Stability."""

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.elasticity.conditions import Force
from deform_studio.elasticity.solvers import linear_solver
from tests.elasticity.solids import block, cantilever, curved

STEEL = ds.Material(210e9, 0.3, 7850, yield_strength=235e6)
COLUMN = block((200, 4, 6), (25, 1, 1))
EULER = np.pi**2 * 210e3 * (6 * 4**3 / 12) / 200**2  # newtons, with both ends pinned


def solved(solid, supports, loads, material=STEEL):
    return ds.Study(solid, "mm", supports, loads).solve(material, theory="linear")


@pytest.mark.parametrize("two_levels", [False, True])
def test_a_flagpole_buckles_across_its_thin_side_at_eulers_load(two_levels, monkeypatch):
    if two_levels:
        monkeypatch.setattr(linear_solver, "_MOST_ENTRIES", 0)
    result = cantilever(COLUMN, force=(-100, 0, 0)).solve(STEEL)
    assert not result.buckling_known
    assert result.buckling_factor == pytest.approx(EULER / 4 / 100, rel=0.02)
    sway = 1 - np.cos(np.pi * COLUMN.points[:, 0] / 400)
    assert np.allclose(np.abs(result.buckling.shape[:, 1]), sway, atol=0.02)
    assert result.buckling.location[0] == 200
    assert result.buckling.knock_down == 1


def test_a_column_clamped_at_both_ends_bears_four_times_eulers_load():
    supports = [ds.Fixed("x-"), ds.Displacement("x+", (-0.01, 0, 0))]
    result = solved(block((200, 4, 6), (50, 1, 1)), supports, [])
    assert result.buckling_factor * result.reactions[0].force[0] == pytest.approx(
        4 * EULER, rel=0.02
    )


def test_a_column_buckles_under_its_own_weight_at_greenhills_height():
    weight = 7850 * 9.80665 * 200 * 24e-9
    result = solved(COLUMN, [ds.Fixed("x-")], [ds.Gravity("x-")])
    assert result.buckling_factor * weight == pytest.approx(7.837 * EULER / np.pi**2, rel=0.02)


def test_a_weight_on_a_stalk_topples_a_column_sooner():
    """With a rigid stalk as long as the column, kL·tan(kL) = 1."""
    result = solved(COLUMN, [ds.Fixed("x-")], [Force("x+", (-1, 0, 0), at=(400, 2, 3))])
    assert result.buckling_factor == pytest.approx(0.8603**2 * EULER / np.pi**2, rel=0.02)


def test_a_pressure_on_a_columns_end_is_no_safer_than_a_force():
    result = solved(COLUMN, [ds.Fixed("x-")], [ds.Pressure("x+", 1e6)])
    assert result.buckling_factor * 24 == pytest.approx(EULER / 4, rel=0.02)


def test_a_deep_blade_buckles_sideways():
    length, thickness, depth = 600, 1, 10
    solid = block((length, thickness, 1), (100, 1, 6))
    x, y, z = solid.points.T  # finer at the edges, where the shear of torsion turns
    solid = solid.with_points(np.c_[x, y, depth * (1 - np.cos(np.pi * z)) / 2])
    result = cantilever(solid, force=(0, 0, -1)).solve(ds.Material(210e9, 0), theory="linear")
    torsion = 105e3 * depth * thickness**3 / 3 * (1 - 0.63 * thickness / depth)
    prandtl = 4.013 * np.sqrt(210e3 * depth * thickness**3 / 12 * torsion) / length**2
    assert result.buckling_factor == pytest.approx(prandtl, rel=0.02)


def quarter_tube(cells, radius, wall, length):
    def place(u, v, w):
        r, angle = radius + wall * (u - 0.5), np.pi / 2 * v
        return r * np.cos(angle), r * np.sin(angle), length * w

    return curved(cells, place)


def test_a_tube_collapses_under_a_pressure_that_follows_its_wall():
    """3·D/R³, where a pressure that kept its direction would need 4·D/R³."""
    supports = [ds.Sliding(side) for side in ("x-", "y-", "z-", "z+")]
    outside = ds.Patch((50.5 / np.sqrt(2), 50.5 / np.sqrt(2), 2))
    result = solved(quarter_tube((1, 40, 1), 50, 1, 4), supports, [ds.Pressure(outside, 1e5)])
    assert 0.1 * result.buckling_factor == pytest.approx(210e3 / 4 / 0.91 / 50**3, rel=0.02)
    assert result.buckling.knock_down == 0.75


def test_a_thick_flange_does_not_hide_a_thin_can():
    def keep(centres):
        return (centres[:, 0] < 0.5) | (centres[:, 2] < 1 / 8)

    u, v, w = (cells := block((1, 1, 1), (2, 16, 16), keep)).points.T
    r, angle = np.interp(u, (0, 0.5, 1), (19.8, 20.2, 60)), np.pi / 2 * v
    z = np.interp(w, (0, 1 / 8, 1), (-30, 0, 30))
    can = cells.with_points(np.c_[r * np.cos(angle), r * np.sin(angle), z])
    supports = [ds.Sliding("x-"), ds.Sliding("y-"), ds.Fixed("z-")]
    result = solved(can, [*supports, ds.Displacement("z+", (0, 0, -0.01))], [])
    assert result.buckling.knock_down == pytest.approx(0.68, abs=0.04)


def test_a_can_crumples_well_below_its_linear_load():
    supports = [
        ds.Sliding("x-"),
        ds.Sliding("y-"),
        ds.Fixed("z-"),
        ds.Displacement("z+", (0, 0, -0.01)),
    ]
    result = solved(quarter_tube((1, 16, 14), 20, 0.5, 30), supports, [])
    stress = result.buckling_factor * result.reactions[2].force[2] / (np.pi * 10 * 0.5)
    assert stress == pytest.approx(0.605 * 210e3 * 0.5 / 20, rel=0.1)
    assert result.buckling.knock_down == pytest.approx(0.705, abs=0.03)


def test_the_factor_scales_with_stiffness_and_load_and_is_infinite_in_tension():
    study = cantilever(COLUMN, force=(-100, 0, 0))
    first = study.solve(STEEL).buckling_factor
    again = study.solve(STEEL.changed(young=105e9), [Force("x+", (-50, 0, 0))])
    assert again.buckling_known
    assert again.buckling_factor == pytest.approx(first)
    assert study.solve(STEEL, [Force("x+", (100, 0, 0))]).buckling_factor == np.inf
    assert study.solve(STEEL, [Force("x+", (0, 0, 0))]).buckling_factor == np.inf


def test_a_narrow_arch_is_no_shell():
    strip = block((200, 6, 1), (50, 1, 1))
    rise = 2 * (1 - np.cos(2 * np.pi * strip.points[:, 0] / 200))
    arch = strip.with_points(strip.points + np.outer(rise, [0, 0, 1]))
    loads = [Force(ds.Side("z+", 0.02), (0, 0, -12))]
    buckling = solved(arch, [ds.Fixed("x-"), ds.Fixed("x+")], loads).buckling
    assert buckling.factor < 3
    assert buckling.knock_down == 1


@pytest.mark.parametrize("weight", [[], [ds.Gravity("y-")]])
def test_a_floor_does_not_hold_down_a_bar_that_lies_on_it(weight):
    supports = [ds.Fixed("x-"), ds.Resting(ds.Side("y-"), "y+")]
    loads = [Force("x+", (-200, 0, 0)), *weight]
    result = solved(COLUMN, supports, loads)
    assert result.buckling_factor == pytest.approx(EULER / 4 / 200, rel=0.02)


def test_a_firmly_pressed_floor_does_hold_a_column_that_stands_on_it():
    result = solved(COLUMN, [ds.Resting("x-", "x+")], [Force("x+", (-100, 0, 0))])
    assert result.buckling_factor == pytest.approx(EULER / 4 / 100, rel=0.02)


def test_a_bar_that_only_lies_on_a_floor_arches_up_between_its_ends():
    loads = [Force("x+", (-500, 0, 0)), Force("x-", (500, 0, 0)), ds.Gravity("y-")]
    result = solved(COLUMN, [ds.Resting("y-", "y+")], loads)
    assert 1 <= result.buckling_factor / (EULER / 500) < 2
