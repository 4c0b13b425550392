import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.document.by_example import ExampleState
from deform_studio.document.prediction import Setup
from deform_studio.document.recovery import Spare
from deform_studio.document.snapshot import Entry, Snapshot
from deform_studio.document.studio_file import read_studio, write_studio

KILLED_WHILE_SAVING = """
import os, sys
from deform_studio.document.studio_file import read_studio, write_studio
from deform_studio.runtime.progress import watch
snapshot, _ = read_studio(sys.argv[1])
with watch(lambda stage, share: share > 0.4 and os._exit(9)):
    write_studio(sys.argv[1], snapshot)
"""


@pytest.fixture
def snapshot():
    points = np.random.default_rng(0).random((30, 3)) + 5e6
    fields = {"colour": np.full((30, 3), 9, np.uint16), "étiquette": np.array(["木", "b"] * 15)}
    scan = ds.Cloud(
        points, fields=fields, notes=("Dropped 2.",), metadata={"las": {"scale": [0.1]}}
    )
    solid = ds.Solid(np.eye(4, 3), [[0, 1, 2, 3]])
    state = ExampleState("pair", 0.1 + 0.2, before=scan, after=solid, query=scan)
    return Snapshot((Entry(scan, "Łódź"), Entry(solid, "tet")), (state,))


@pytest.fixture
def saved(snapshot, tmp_path):
    path, (state,) = tmp_path / "work.dstudio", snapshot.states
    write_studio(path, snapshot, [Setup(state, None, None, state.query), lambda: "not a value"])
    return path


def rewrite_manifest(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["studio.json"])
    change(manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "studio.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)


def test_a_file_reopens_identical_and_still_shares_its_shapes(snapshot, saved):
    opened, (setup,) = read_studio(saved)
    (state,), scan, original = opened.states, opened.library[0].shape, snapshot.library[0].shape
    assert state.before is state.query is scan and setup.inputs == state
    assert (state.strength, opened.library[0].name) == (0.1 + 0.2, "Łódź")
    assert (scan.notes, scan.metadata) == (original.notes, original.metadata)
    np.testing.assert_array_equal(scan.points, original.points, strict=True)
    for name, values in original.fields.items():
        np.testing.assert_array_equal(scan.fields[name], values, strict=True)
    assert state.after.volume == pytest.approx(1 / 6)


def test_a_file_of_version_1_still_opens():
    """Every later release must read this sample as it is. Never write it again."""
    snapshot, (_, answer, viewing, outlook) = read_studio(
        Path(__file__).with_name("version-1.dstudio")
    )
    example, simulation, *_ = snapshot.states
    assert [entry.name for entry in snapshot.library] == ["scan.ply", "moved", "beam"]
    assert (example.frame, example.painted.fields["part"].sum()) == ("shared", 30)
    moved = answer.outcomes[0].prediction.shape.points - example.query.points
    np.testing.assert_allclose(moved, [[1, 2, 3]] * 60, atol=1e-6)
    assert simulation.part.shape is snapshot.library[2].shape
    assert simulation.material.young == 210e9
    assert simulation.conditions[0] == ds.Fixed(ds.Side("x-"))
    assert (viewing.exaggeration, outlook.cameras["By example"][0].elevation) == (5, 20)


def test_dying_during_a_save_leaves_the_old_file_whole(saved):
    before = saved.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, saved]).returncode == 9
    assert saved.read_bytes() == before


@pytest.mark.parametrize("share", [0, 0.3, 0.99])
def test_a_truncated_file_is_refused(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(ds.InputError, match=r"work\.dstudio is damaged"):
        read_studio(saved)


def test_a_changed_coordinate_is_noticed(snapshot, saved):
    last = snapshot.library[0].shape.points[-1].tobytes()
    saved.write_bytes(saved.read_bytes().replace(last, bytes(len(last))))
    with pytest.raises(ds.InputError, match="damaged"):
        read_studio(saved)


def test_a_newer_version_asks_for_an_upgrade(saved):
    rewrite_manifest(saved, lambda manifest: manifest.update(version=99))
    with pytest.raises(ds.InputError, match="newer"):
        read_studio(saved)


@pytest.mark.parametrize(
    "name", ["fractions.Fraction", "document.jobs.Job", "document.library.Path"]
)
def test_only_our_own_frozen_values_are_built(saved, name):
    rewrite_manifest(saved, lambda manifest: manifest["objects"][0].update(type=name))
    with pytest.raises(ds.InputError, match="cannot hold"):
        read_studio(saved)


def test_a_result_that_cannot_be_read_costs_no_work(saved):
    rewrite_manifest(saved, lambda manifest: manifest["objects"][-1]["fields"].update(gone=1))
    snapshot, kept = read_studio(saved)
    assert len(snapshot.library) == 2 and kept == ()


def test_a_spare_copy_is_an_orphan_only_once_its_owner_has_gone(snapshot, tmp_path):
    spare = Spare.create(tmp_path)
    spare.write(snapshot)
    assert Spare.find_orphan(tmp_path) is None
    spare.release()
    Spare.find_orphan(tmp_path).discard()
    assert not list(tmp_path.iterdir())
