import numpy as np
import pytest

from deform_studio import InputError
from deform_studio.geometry.procedural import FAMILIES, PART_NAMES, kit, make_shape


def volume(mesh):
    a, b, c = (mesh.points[mesh.faces[:, corner]] for corner in range(3))
    return np.einsum("ij,ij", np.cross(a, b), c) / 6


def is_closed(mesh):
    """Every edge is used once in each direction."""
    start, end = mesh.faces.ravel(), np.roll(mesh.faces, -1, axis=1).ravel()
    forward, backward = (start << 32) + end, (end << 32) + start
    return np.array_equal(np.unique(forward), np.sort(backward))


@pytest.mark.parametrize("family", FAMILIES)
def test_members_are_closed_labelled_and_differ(family):
    shapes = [make_shape(family, seed) for seed in range(60)]
    for shape in shapes:
        low, high = shape.bounds
        assert (high - low).max() == pytest.approx(1)
        assert np.allclose(low, -high)
        parts = shape.fields["part"][shape.faces]
        assert (parts == parts[:, :1]).all()
    assert family == "terrain" or all(is_closed(s) and volume(s) > 0 for s in shapes[:12])
    used = set(np.concatenate([np.unique(shape.fields["part"]) for shape in shapes]))
    assert used == set(range(len(PART_NAMES[family])))
    assert len({shape.points.tobytes() for shape in shapes}) == len(shapes)
    assert np.array_equal(make_shape(family, 3).points, shapes[3].points)


@pytest.mark.parametrize(
    ("piece", "expected"),
    [
        (kit.box(1, 2, 3).turned("x", 30), 48),
        (kit.box(1, 1, 1).at(3, 3).four(), 32),
        (kit.cylinder(1, 0, 2, sides=200).along("x"), 2 * np.pi),
        (kit.ball(1, 2, 3, rings=60), 8 * np.pi),
        (kit.tube([(0, 0, 0), (1, 2, 2)], 0.5, sides=200), 0.75 * np.pi),
        (kit.extrude(kit.circle(200) * 2, 1, kit.circle(200)), 3 * np.pi),
        (kit.perforated(np.array([[0.3, 0], [0, 0.2]]), 0.5), 0.5 * (4 - np.pi * 0.13)),
    ],
)
def test_pieces_have_their_textbook_volumes(piece, expected):
    assert is_closed(piece)
    assert volume(piece) == pytest.approx(expected, rel=0.003)


def test_chairs_stand_up_and_face_forward():
    for seed in range(30):
        chair = make_shape("chair", seed)
        seat, back, leg = (chair.points[chair.fields["part"] == part] for part in range(3))
        assert leg[:, 2].min() < seat[:, 2].min()
        assert not len(back) or back[:, 0].mean() < seat[:, 0].mean()


def test_an_unknown_family_is_refused():
    with pytest.raises(InputError, match="chair"):
        make_shape("chiar")
