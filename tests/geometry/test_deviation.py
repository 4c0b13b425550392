import numpy as np
import pytest
import trimesh

import deform_studio as ds
from deform_studio.geometry.deviation import NOT_ALIGNED, compare, summarise_deviation
from deform_studio.geometry.sampling import sample_surface

BOX = trimesh.creation.box((60, 40, 20))


@pytest.mark.parametrize("winding", ["outward", "inside out", "mixed", "unwelded"])
def test_the_deviation_from_a_box_is_exact_at_faces_edges_and_corners(winding):
    points, faces = BOX.vertices + 5e6, BOX.faces.copy()
    if winding == "inside out":
        faces = faces[:, ::-1]
    elif winding == "mixed":
        faces[:4] = faces[:4, ::-1]
    elif winding == "unwelded":
        points, faces = points[faces.ravel()], np.arange(36).reshape(12, 3)
    probes = np.random.default_rng(0).uniform(-40, 40, (3000, 3))
    beyond = np.abs(probes) - (30, 20, 10)
    exact = np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(None, 0)
    compared = compare(probes + 5e6, ds.Surface(points, faces))
    np.testing.assert_allclose(compared.fields["deviation"], exact, atol=1e-6)
    assert compared.notes[-1] == NOT_ALIGNED


def test_the_side_is_right_beside_a_knife_edge():
    wedge = trimesh.convex.convex_hull(
        [(x, y, z) for x, z in ((0, 0), (9, 1), (9, -1)) for y in (0, 5)]
    )
    probes = np.random.default_rng(0).uniform((-3, -2, -3), (-0.1, 7, 3), (500, 3))
    assert (compare(probes, ds.Surface(wedge.vertices, wedge.faces)).fields["deviation"] > 0).all()


@pytest.mark.parametrize("as_cloud", [False, True])
def test_a_dent_and_a_bump_have_their_signs_and_sizes(as_cloud):
    model = ds.Surface(BOX.vertices, BOX.faces, metadata={"unit": "mm"})
    points = sample_surface(model, 20_000).points
    dent, bump = (np.linalg.norm(points - (x, 0, 10), axis=1) < 6 for x in (-15, 15))
    points[:, 2] += 0.3 * bump - 0.3 * dent + np.random.default_rng(0).normal(0, 0.02, len(points))
    bare = ds.Cloud(sample_surface(model, 8000, seed=1).points, metadata=model.metadata)
    reference = bare if as_cloud else model
    compared = compare(ds.Cloud(points / 10, metadata={"unit": "cm"}), reference)
    deviation = compared.fields["deviation"]
    assert (deviation[dent].mean(), deviation[bump].mean()) == pytest.approx(
        (-0.03, 0.03), rel=0.02
    )
    summary = summarise_deviation(compared, 0.015)
    assert summary.counts.sum() == 20_000
    assert summary.within + summary.above + summary.below == pytest.approx(1)
    if not as_cloud:
        assert (summary.below, summary.above) == (dent.mean(), bump.mean())
        assert "Within ±0.015 cm" in str(summary)


def test_one_point_out_of_tolerance_does_not_round_to_none():
    deviation = np.r_[1.0, np.zeros(9999)]
    compared = ds.Cloud(np.zeros((10_000, 3)), fields={"deviation": deviation})
    assert list(summarise_deviation(compared, 0.1).rows().values())[:3] == ["99.9%", "0.1%", "0.0%"]


def test_a_survey_with_heights_in_another_unit_meets_a_model_in_a_third():
    corners, faces = np.array([(0, 0, 0), (9, 0, 0), (0, 9, 0)]), [(0, 1, 2)]
    survey = {"unit": "ft", "vertical_unit": "m"}
    model = ds.Surface(corners, faces, metadata={"unit": "m"})
    compared = compare(ds.Cloud([(10, 10, 0.25)], metadata=survey), model)
    summary = summarise_deviation(compared, 1)
    assert (summary.mean, summary.unit) == (pytest.approx(0.25), "m")

    ground = ds.Surface(corners, faces, metadata=survey)
    compared = compare(ds.Cloud([(100, 100, 25)], metadata={"unit": "cm"}), ground)
    summary = summarise_deviation(compared, 1)
    assert (summary.mean, summary.unit) == (pytest.approx(25), "cm")
