"""The factor is the multiple of the loads at which the part first fails, in whatever way."""

import json
from dataclasses import replace

import numpy as np
import pytest
from manifold3d import CrossSection
from scipy.optimize import brentq

import deform_studio as ds
from deform_studio.elasticity import Mode, Outcome, Resting, Torque
from tests.elasticity.solids import block, cantilever

EULER = np.pi**2 * 210e3 * 4**4 / 12 / (4 * 200**2)  # newtons, for the column below


def column(*loads):
    return ds.Study(block((200, 4, 4), (25, 1, 1)), "mm", [ds.Fixed("x-")], loads)


def test_a_column_fails_by_buckling_and_is_never_green_before():
    result = column(ds.Force("x+", (-2 * EULER, 0, 0))).solve("steel", theory="linear")
    assert result.verdict(settle=False).outcome == Outcome.PENDING
    *earlier, last = result.verdicts()
    assert Outcome.HOLDS not in [verdict.outcome for verdict in earlier]
    assert (last.outcome, last.mode, last.converged) == (Outcome.FAILS, Mode.BUCKLING, True)
    assert last.buckling_factor == pytest.approx(0.5, rel=0.02)
    assert 0.9 * last.buckling_factor < last.factor <= last.buckling_factor
    assert "buckles at" in last.details[0]


def test_a_column_of_middle_slenderness_follows_the_design_curve():
    length = np.pi * np.sqrt(210e3 / 235) * 4 / np.sqrt(12) / 2  # it buckles just as it yields
    solid = block((length, 4, 4), (14, 1, 1))
    study = ds.Study(solid, "mm", [ds.Fixed("x-")], [ds.Force("x+", (-235 * 16 / 2.5, 0, 0))])
    verdict = study.solve("steel").verdict()
    assert verdict.factor == pytest.approx(0.666 * 2.5, rel=0.05)  # EN 1993-1-1, curve a
    assert (verdict.outcome, verdict.mode) == (Outcome.MARGINAL, Mode.BUCKLING)


def test_a_side_load_on_a_column_is_amplified_before_it_yields():
    push, side = EULER / 2, 2.5

    def excess(multiple):  # a beam-column's moment at its root is Q·tan(kL)/k
        kl = np.pi / 2 * np.sqrt(multiple * push / EULER)
        return multiple * (push / 16 + side * 200 * np.tan(kl) / kl / (4**3 / 6)) - 235

    verdict = column(ds.Force("x+", (-push, 0, side))).solve("steel").verdict()
    assert verdict.factor == pytest.approx(brentq(excess, 0.1, 1.99), rel=0.04)
    assert (verdict.outcome, verdict.mode) == (Outcome.MARGINAL, Mode.YIELDING)


def test_a_sound_part_plainly_holds_and_its_multiples_need_no_solve(monkeypatch):
    study = cantilever(block())
    verdict = study.solve("steel").verdict()
    assert verdict.headline == f"Holds: safety factor {int(10 * verdict.factor) / 10}"
    assert verdict.factor == pytest.approx(235 / 60, rel=0.012)
    assert json.dumps(study.solve("steel").summary(), allow_nan=False)

    monkeypatch.setattr(ds.Study, "on", None)
    steel, twice = ds.Material.named("steel"), [ds.Force(ds.Side("x+"), (0, 0, -150))]
    for material in (steel, steel.changed(young="150 GPa")):
        again = study.preview(material, twice).verdict(settle=False)
        assert again.converged
        assert again.factor == pytest.approx(verdict.factor / 1.5)


@pytest.mark.parametrize(
    ("factor", "outcome"), [(1.01, "fails"), (2.02, "marginal"), (2.2, "holds")]
)
def test_a_factor_within_its_uncertainty_of_a_threshold_takes_the_worse_outcome(factor, outcome):
    supports = [ds.Sliding(side) for side in ("x-", "y-", "z-")]
    study = ds.Study(block(cells=(4, 1, 1)), "mm", supports, [ds.Pressure("x+", -235e6 / factor)])
    verdict = study.solve("steel").verdict()
    assert (verdict.factor, verdict.outcome) == (pytest.approx(factor, rel=0.005), outcome)


def test_a_part_that_slides_away_has_no_factor_and_one_that_nearly_does_is_marginal():
    study = ds.Study(block((40, 40, 10), (2, 2, 1)), "mm", [Resting("z-")])
    slides, nearly = (
        study.solve("steel", [ds.Force("z+", (push, 0, -100))]).verdict() for push in (60, 45)
    )
    assert (slides.outcome, slides.mode, slides.factor) == (Outcome.FAILS, Mode.SLIDING, 0)
    assert nearly.outcome == Outcome.MARGINAL
    assert nearly.tipping.friction_needed == pytest.approx(0.45, rel=0.01)


@pytest.mark.parametrize(
    ("size", "limit", "reason"),
    [((20, 20, 100), 0.1, "it nearly tips over"), ((60, 60, 10), 0.5, "it nearly slides")],
)
def test_its_own_weight_is_not_raised_to_steady_a_standing_part(size, limit, reason):
    """A push of `limit` times the weight, on the top, topples the post and shifts the slab."""
    weight = np.prod(size) * 1e-9 * ds.Material.named("steel").density * 9.80665
    study = ds.Study(block(size, (2, 2, 3)), "mm", [Resting("z-")])
    near, safe = (
        study.solve("steel", [ds.Gravity(), ds.Force("z+", (push, 0, 0))]).verdict()
        for push in (limit * weight / 1.9, limit * weight / 2.1)
    )
    assert (near.outcome, safe.outcome) == (Outcome.MARGINAL, Outcome.HOLDS)
    assert near.reason.startswith(reason)


@pytest.mark.parametrize(("margin", "outcome"), [(1.7, "marginal"), (2.3, "holds")])
def test_a_wall_behind_a_post_does_not_hide_that_it_nearly_tips_forwards(margin, outcome):
    weight = 20 * 20 * 100e-9 * ds.Material.named("steel").density * 9.80665
    supports = [Resting("z-"), ds.Against("x-", "x+")]
    loads = [ds.Gravity(), ds.Force("z+", (0.1 * weight / margin, 0, 0))]
    verdict = (
        ds.Study(block((20, 20, 100), (2, 2, 3)), "mm", supports, loads).solve("steel").verdict()
    )
    assert verdict.outcome == outcome
    assert ("nearly tips" in verdict.reason) == (outcome == "marginal")


@pytest.mark.parametrize(("friction", "outcome"), [(0.28, "marginal"), (0.45, "holds")])
def test_a_ladder_needs_friction_to_spare(friction, outcome):
    """At a slope of 2 against a smooth wall, its own weight needs a friction of about 0.25."""
    ladder = block((4, 30, 200), (1, 2, 12))
    ladder = ladder.with_points(ladder.points + np.outer(ladder.points[:, 2], (0.5, 0, 0)))
    supports = [Resting("z-", friction=friction), ds.Against("z+", "x-", friction=0)]
    verdict = ds.Study(ladder, "mm", supports, [ds.Gravity()]).solve("steel").verdict()
    assert verdict.outcome == outcome
    assert ("nearly slides" in verdict.reason) == (outcome == "marginal")


@pytest.mark.parametrize(("height", "outcome"), [(100, "holds"), (250, "marginal")])
def test_a_tilt_is_judged_by_the_height_of_the_weight_that_a_part_carries(height, outcome):
    loads = [ds.Force("z+", (0, 0, -50), at=(10, 10, height))]
    study = ds.Study(block((20, 20, 100), (2, 2, 3)), "mm", [Resting("z-")], loads)
    verdict = study.solve("steel").verdict()
    assert verdict.tipping.tilt_degrees == pytest.approx(
        np.degrees(np.arctan(10 / height)), rel=0.01
    )
    assert verdict.outcome == outcome


@pytest.mark.parametrize(("force", "outcome"), [(500, "holds"), (1200, "marginal")])
def test_a_punch_that_would_dent_a_block_never_holds(force, outcome):
    solid = block((40, 40, 40), (6, 6, 6))
    spots = np.array([0, 12, 19, 21, 28, 34, 40])  # the middle cell is 2 mm wide
    x, y, z = solid.points.T
    solid = solid.with_points(
        np.c_[*(spots[np.rint(one * 6 / 40).astype(int)] for one in (x, y)), z]
    )
    punch = ds.Force(ds.Box((18.9, 18.9, 39.9), (21.1, 21.1, 41)), (0, 0, -force))
    verdict = ds.Study(solid, "mm", [ds.Fixed("z-")], [punch]).solve("steel").verdict()
    assert verdict.outcome == outcome
    assert ("300 MPa on 4 mm²" in "".join(verdict.advice)) == (outcome == "marginal")


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"fused_bodies": 2, "touching_bodies": 2}, "2 bodies that touch or overlap were fused"),
        ({"filled_hollows": 1}, "space behind them filled"),
        ({"unjoined_nodes": 12}, "12 nodes coincide"),
    ],
)
def test_what_meshing_did_is_said_in_the_verdict(facts, words):
    solid = replace(block(cells=(4, 1, 1)), metadata=facts)
    assert words in str(cantilever(solid).solve("steel").verdict(settle=False))


@pytest.mark.parametrize(
    "load", [ds.Force("x-", "500 kg"), ds.Pressure("x-", 1e6), Torque("x-", (1, 0, 0))]
)
def test_a_load_on_its_support_is_refused(load):
    with pytest.raises(ds.InputError, match="lies on a support"):
        ds.Study(block(), "mm", [ds.Fixed("x-")], [load])


def test_a_load_that_its_support_leaves_free_is_not():
    supports = [ds.Fixed("x-"), ds.Sliding("x+")]
    result = ds.Study(block(), "mm", supports, [ds.Force("x+", (0, 0, -1))]).solve("steel")
    assert result.reactions[0].force[2] == pytest.approx(1)


@pytest.mark.parametrize("support", [ds.Fixed, lambda seat: ds.Against(seat, "z+")])
def test_a_collar_bears_no_more_than_its_root_can_in_shear(support):
    profile = [(0, 0), (10, 0), (10, 5), (11.5, 5), (11.5, 6), (10, 6), (10, 11), (0, 11)]
    mesh = CrossSection([profile]).revolve(32).to_mesh64()
    shaft = ds.Surface(np.array(mesh.vert_properties), np.array(mesh.tri_verts))
    collapse = 2 * np.pi * 10 * 1 * 235 / np.sqrt(3)
    seat, push = ds.Patch((10.7, 0, 5)), ds.Force("z+", (0, 0, -collapse))
    study = ds.Study(ds.tetrahedralize(shaft, "coarse"), "mm", [support(seat)], [push])
    assert 0.7 < study.solve("steel").verdict().factor <= 1
