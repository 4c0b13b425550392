import numpy as np
import pytest
from scipy.spatial.distance import pdist

import deform_studio as ds
from deform_studio.document.by_example.state import ExampleState, edit
from deform_studio.document.core import library
from deform_studio.document.explore.projection import nudged_apart
from deform_studio.document.prepare.subsampling import subsample


def cloud(count=50, seed=0):
    return ds.Cloud(np.random.default_rng(seed).random((count, 3)))


def names(document):
    return [entry.name for entry in document.library]


def test_edits_undo_and_redo_in_order(document):
    shape = cloud()
    document.add(shape, "scan")
    library.rename(document, shape, "left wing")
    library.remove(document, shape)
    seen = []
    for step in [document.undo] * 4 + [document.redo] * 2:
        step()
        seen.append(names(document))
    assert seen == [["left wing"], ["scan"], [], [], ["scan"], ["left wing"]]
    document.add(cloud(), "left wing")
    assert names(document) == ["left wing", "left wing (2)"] and not document.redo_steps


def test_a_slider_drag_is_one_step_and_no_change_is_none(document):
    for strength in (0.1, 0.2, 0.3, 0.3):
        edit(document, "Change strength", merge=True, strength=strength)
    edit(document, "Choose frame", frame="auto")
    assert len(document.undo_steps) == 1
    document.undo()
    assert document.state(ExampleState).strength is None


def test_the_history_lets_go_of_big_shapes_but_not_of_small_edits(document, monkeypatch):
    monkeypatch.setattr("deform_studio.document.core.document.MAX_UNDO_BYTES", 60_000)
    for seed in range(6):
        edit(document, "Choose query", query=cloud(1000, seed))  # 24,000 bytes each
    assert len(document.undo_steps) == 2
    for strength in range(20):
        edit(document, "Change strength", strength=strength / 20)
    assert len(document.undo_steps) == 22


def test_a_cancelled_export_says_so(document, tmp_path):
    library.export(document, cloud(), tmp_path / "scan.ply")
    document.jobs.cancel()
    assert document.messages[0].is_error and "scan.ply was cancelled" in document.messages[0].text


def test_one_bad_file_stops_no_other(document, tmp_path):
    ds.write(tmp_path / "good.ply", cloud())
    (tmp_path / "bad.ply").write_bytes(b"")
    np.save(tmp_path / "stack.npy", np.random.default_rng(0).random((2, 40, 3)))
    library.open_files(document, [tmp_path / n for n in ("bad.ply", "good.ply", "stack.npy")])
    document.settle()
    assert names(document) == ["good.ply", "stack.npy #1", "stack.npy #2"]
    assert document.messages[0].is_error and "bad.ply" in document.messages[0].text


def test_a_folder_opens_as_its_shape_files(document, tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "photo.jpg").write_bytes(b"")
    for name in ("a10.xyz", "a2.ply"):
        ds.write(tmp_path / name, cloud())
    library.open_files(document, [tmp_path, tmp_path / "inner"])
    document.settle()
    assert names(document) == ["a2.ply", "a10.xyz"]
    assert "no shape files" in document.messages[0].text


def test_exporting_all_results_replaces_no_file(document, tmp_path):
    (tmp_path / "a-b.ply").write_text("mine")
    document.add(shape := cloud(), "a/b")
    library.export_results(document, tmp_path, document.library)
    document.settle()
    assert (tmp_path / "a-b.ply").read_text() == "mine"
    np.testing.assert_array_equal(ds.read(tmp_path / "a-b (2).ply").points, shape.points)


@pytest.mark.parametrize("count", [100, 15_000])
def test_subsampling_keeps_points_with_their_fields(count):
    whole = cloud(20_000)
    part = subsample(whole.with_fields(row=np.arange(20_000)), count)
    assert len(set(part.fields["row"])) == count
    np.testing.assert_array_equal(part.points, whole.points[part.fields["row"]])


def test_dots_on_one_spot_are_nudged_apart_but_stay_a_cluster():
    places = nudged_apart(np.repeat([[0.0, 0.0], [50.0, 9.0]], 14, axis=0), 0.03)
    assert pdist(places).min() > 0.025 and pdist(places[:14]).max() < 0.2
