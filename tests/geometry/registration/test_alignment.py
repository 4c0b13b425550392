import numpy as np
import pytest
import trimesh

import deform_studio as ds
from benchmarks.range_scans import range_view, scattered
from deform_studio.geometry.registration.merging import UnplacedScans, merge
from deform_studio.geometry.registration.poses import transform
from deform_studio.geometry.sampling import sample_surface


@pytest.fixture(scope="module")
def stone():
    """A lumpy ball, about 100 across, with no symmetry."""
    ball = trimesh.creation.icosphere(4)
    waves = np.random.default_rng(3).normal(0, 3, (3, 8))
    radii = 45 + 3 * np.sin(ball.vertices @ waves + np.arange(8)).sum(axis=1)
    return ds.Surface(ball.vertices * radii[:, None], ball.faces)


def view(surface, direction, seed=0):
    return range_view(surface, direction, np.random.default_rng(seed), pixels=130)


def largest_gap(shape, truth):
    return np.linalg.norm(shape.points - truth.points, axis=1).max()


def test_views_at_right_angles_align_from_any_pose_with_their_normals(stone):
    first, second = view(stone, (1, 0, 0)), view(stone, (0.3, 1, 0), seed=1)
    marked = first.with_fields(normal=np.tile((1.0, 0, 0), (len(first.points), 1)))
    moving, back = scattered(marked, np.random.default_rng(2))
    fit = ds.align(moving, second)
    assert largest_gap(fit.shape, first) < 0.3
    np.testing.assert_allclose(fit.matrix[:3, :3], back[:3, :3], atol=3e-3)
    np.testing.assert_allclose(transform(fit.matrix, moving.points), fit.shape.points, atol=1e-9)
    np.testing.assert_allclose(fit.shape.fields["normal"][0], (1, 0, 0), atol=3e-3)
    assert 0.3 < fit.overlap < 0.7
    assert 0.1 < fit.rms < 0.4  # the noise is 0.17 along each ray


def test_a_scan_in_metres_with_a_row_of_zeros_lies_on_a_model_in_millimetres(stone):
    scan = view(stone, (1, 1, 1))
    survey = np.vstack([scattered(scan, np.random.default_rng(0))[0].points / 1e3 + 5e6, (0, 0, 0)])
    model = ds.Surface(stone.points, stone.faces, metadata={"unit": "mm"})
    fit = ds.align(ds.Cloud(survey, metadata={"unit": "m"}), model)
    assert largest_gap(fit.shape.take(np.arange(len(scan.points))), scan) < 0.1
    assert fit.shape.metadata["unit"] == "mm"
    np.testing.assert_allclose(transform(fit.matrix, survey[:9]), fit.shape.points[:9], atol=1e-4)
    again = ds.align(ds.Cloud(survey, metadata={"unit": "m"}), model, start=fit.matrix)
    np.testing.assert_allclose(again.shape.points[:9], fit.shape.points[:9], atol=0.1)


def test_a_symmetric_shape_is_refused_until_three_pairs_settle_it():
    mesh = trimesh.creation.box((60, 40, 20))
    box = ds.Surface(mesh.vertices, mesh.faces)
    scan = view(box, (1, 1, 1))
    moving, _ = scattered(scan, np.random.default_rng(0))
    with pytest.raises(ds.InputError, match="several poses"):
        ds.align(moving, box)
    picked = scan.points.argmin(axis=0)
    sloppy = scan.points[picked] + np.random.default_rng(0).normal(0, 1, (3, 3))
    assert (
        largest_gap(ds.align(moving, box, pairs=(moving.points[picked], sloppy)).shape, scan) < 0.1
    )
    with pytest.raises(ds.InputError, match="same distances apart"):
        ds.align(moving, box, pairs=(moving.points[picked], 3 * sloppy))
    with pytest.raises(ds.InputError, match="on one line"):
        ds.align(moving, box, pairs=[np.linspace((0, 0, 0), (9, 9, 9), 3)] * 2)


def test_a_rough_start_is_refined_and_a_hopeless_one_refused(stone):
    scan = view(stone, (0, 0, 1))
    nudged = scan.with_points(scan.points + np.array([2, -1, 1]))
    assert largest_gap(ds.align(nudged, stone, start=np.eye(4)).shape, scan) < 0.1
    with pytest.raises(ds.InputError, match="hardly touch"):
        ds.align(scan.with_points(scan.points + 500), stone, start=np.eye(4))


def test_a_ring_of_views_closes(stone):
    angles = np.radians(np.arange(0, 360, 90))
    views = [view(stone, (np.cos(a), np.sin(a), 0.2), seed) for seed, a in enumerate(angles)]
    random = np.random.default_rng(0)
    scans = [views[0], *(scattered(one, random)[0] for one in views[1:])]
    merged = merge(scans)
    assert largest_gap(merged, ds.Cloud(np.vstack([one.points for one in views]))) < 0.3
    assert np.bincount(merged.fields["scan"]).tolist() == [len(one.points) for one in views]
    assert np.mean((merged.fields["normal"] * merged.points).sum(axis=1) > 0) > 0.99


def test_a_scan_of_something_else_is_named_and_the_rest_are_merged(stone):
    ring = trimesh.creation.torus(15, 4)
    stranger = sample_surface(ds.Surface(ring.vertices, ring.faces, name="ring"), 400)
    with pytest.raises(UnplacedScans, match="no sure place for ring") as refusal:
        merge([view(stone, (1, 0, 0)), stranger, view(stone, (1, 1, 0))])
    assert refusal.value.unplaced == [1]
    assert set(refusal.value.merged.fields["scan"]) == {0, 2}


def test_scans_that_are_nearly_in_place_keep_the_fields_that_all_have(stone):
    first, second = view(stone, (1, 0, 0)), view(stone, (1, 1, 0))
    white = [
        np.full((len(one.points), 3), top, kind)
        for one, top, kind in ((first, 255, "u1"), (second, 65535, "u2"))
    ]
    nudged = ds.Cloud(second.points + 0.5, fields={"colour": white[1], "heat": second.points[:, 0]})
    merged = merge([first.with_fields(colour=white[0]), nudged], aligned=True)
    assert largest_gap(merged.take(merged.fields["scan"] == 1), second) < 0.2
    assert (merged.fields["colour"] == 65535).all()
    assert "not every scan has: heat" in merged.notes[-1]
    floats = first.with_fields(colour=np.ones((len(first.points), 3)))
    assert (merge([floats, nudged], aligned=True).fields["colour"] == 1).all()
