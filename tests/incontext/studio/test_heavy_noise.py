"""The voxel denoiser: noise as wide as the spacing or wider, and its training."""

import shutil

import numpy as np
import pytest

import deform_studio as ds
from deform_studio.cli.main import main
from deform_studio.geometry.cloud.neighbour_graph import NeighbourGraph
from deform_studio.geometry.cloud.neighbours import nearest
from deform_studio.geometry.mesh.topology import piece_labels
from deform_studio.geometry.sampling import sample_surface
from deform_studio.incontext.studio.inference import heavy_noise
from deform_studio.training.records.folder import RunFolder
from deform_studio.training.weights import read_weights, write_weights
from tests.incontext.studio.test_inference import off_plates, off_sphere, sphere, two_plates

TINY = ["--set=procedural=3", "--set=validation_size=1", "--batch-size=1"]


@pytest.fixture(scope="module")
def denoiser():
    return ds.load_model(device="cpu").network.voxel_denoiser


def test_the_two_sides_of_a_wall_stay_apart():
    """The wall is three deviations thick, so its sides' noise overlaps."""
    shell = np.r_[sphere(20_000), 0.91 * sphere(16_000, seed=1)]
    query = shell + np.random.default_rng(2).normal(0, 0.03, shell.shape)
    depths = (1 - np.linalg.norm(ds.denoise(query).points, axis=1)) / 0.09
    assert np.mean(np.minimum(abs(depths), abs(depths - 1)) < 0.25) > 0.85
    assert np.mean(abs(depths - 0.5) < 0.15) < 0.05


def test_uniform_noise_is_not_taken_for_a_wall():
    query = sphere(30_000) * np.random.default_rng(1).uniform(0.94, 1.06, (30_000, 1))
    assert off_sphere(ds.denoise(query).points).mean() < 0.2 * off_sphere(query).mean()


def test_an_edge_stays_sharp():
    answer = ds.denoise(two_plates(20_000, 0.02)).points
    at_edge = answer[np.hypot(answer[:, 0], answer[:, 2]) < 0.04]
    assert len(at_edge) > 400 and off_plates(at_edge).mean() < 0.25 * 0.02


@pytest.mark.parametrize("guess", [0.7, 1.8])
def test_the_deviation_is_measured_from_a_poor_guess(denoiser, guess):
    graph = NeighbourGraph.of(np.random.default_rng(0).permutation(two_plates(20_000, 0.015)))
    found = heavy_noise.measured_deviation(denoiser, graph, guess * 0.015)
    assert found == pytest.approx(0.015, rel=0.12)


def test_blocks_leave_no_seams_and_skip_empty_space(denoiser, monkeypatch):
    ball, wanted = sphere(12_000, 0.04), np.ones(12_000, bool)
    whole = off_sphere(heavy_noise.voxel_denoised(denoiser, ball, 0.04, wanted))
    monkeypatch.setattr(heavy_noise, "_MOST_VOXELS", 48**3)
    far = np.array([6e5, 5e6, 0])
    scene = np.r_[ball + far, ball[:9] + 2 * far]
    cut = heavy_noise.voxel_denoised(denoiser, scene, 0.04, np.ones(len(scene), bool))
    cut = off_sphere(cut[:-9] - far)
    assert cut.mean() < 1.15 * whole.mean() < 0.01
    assert np.quantile(cut, 0.999) < 1.3 * np.quantile(whole, 0.999)


def test_a_sparse_end_of_a_dense_scan_is_denoised_too():
    random = np.random.default_rng(0)
    near, far = random.uniform(0, 3, (28_000, 2)), random.uniform((3, 0), (6, 3), (1200, 2))
    query = np.c_[np.r_[near, far], random.normal(0, 0.03, 29_200)]
    x, _, heights = ds.denoise(query).points.T
    assert abs(heights[x < 3]).mean() < 0.2 * abs(query[:, 2]).mean()
    assert abs(heights[x > 3]).mean() < 0.5 * abs(query[:, 2]).mean()


@pytest.mark.parametrize("deviation", [0.01, 0.03])
def test_the_dense_end_of_a_scan_that_thins_with_range_is_denoised(deviation):
    random = np.random.default_rng(0)
    ranges, angles = 20 ** random.random(20_000), random.uniform(0, 1.5, 20_000)
    floor = np.c_[ranges * np.cos(angles), ranges * np.sin(angles), 0 * ranges]
    answer = ds.denoise(random.normal(floor, deviation)).points
    assert answer[np.linalg.norm(answer, axis=1) < 1.4, 2].std() < 0.3 * deviation


def test_a_scan_with_noise_a_third_of_its_wall_is_fit_to_mesh_after_one_pass(shared):
    """Its sides are scanned far more sparsely than its faces."""
    answer = ds.denoise(np.load(shared / "files/abc_part_scan.npy"))
    solid = ds.tetrahedralize(answer)
    assert piece_labels(len(solid.points), solid.tets).max() == 0
    surface = sample_surface(solid, 50_000).points
    assert np.quantile(nearest(surface, answer.points)[0], 0.9) < 0.01 * solid.diagonal


@pytest.fixture
def without(tmp_path):
    """Weights as they were before there was a voxel denoiser."""
    network = ds.load_model(device="cpu").network
    network.voxel_denoiser = None
    description = network.describe()
    del description["architecture"]["heavy_noise"]
    write_weights(tmp_path / "without", network.state_dict(), description)
    return tmp_path / "without"


def train(preset, start, out, *more):
    options = ["--preset", preset, "--start-from", str(start), "--out", str(out)]
    return main(["--train", "deformpic", *options, *TINY, *more])


def test_weights_without_it_still_denoise(without):
    query = sphere(5000, 0.06)
    answer = ds.denoise(query, model=ds.load_model(without))
    assert off_sphere(answer.points).mean() < 0.4 * off_sphere(query).mean()


def test_it_is_learned_and_the_rest_is_left_alone(without, tmp_path):
    assert train("heavy-noise", without, tmp_path / "run", "--steps=20") == 0
    run = RunFolder(tmp_path / "run")
    first, last = run.read_status().first_scores, run.read_metrics()[-1]["scores"]
    assert last["off_surface"] < 0.9 * first["off_surface"]
    trained = read_weights(run.last_file)[0]
    assert all((trained[name] == values).all() for name, values in read_weights(without)[0].items())
    assert ds.load_model(run.path).network.voxel_denoiser


def test_data_is_refused_and_not_ignored(tmp_path, capsys):
    np.savez(tmp_path / "pack.npz", points=np.stack([sphere(1024)] * 3))
    assert train("heavy-noise", "shipped", tmp_path / "run", f"--data={tmp_path}/pack.npz") == 2
    assert "procedural shapes alone" in capsys.readouterr().err


def test_fine_tuning_keeps_it_and_a_run_from_before_it_resumes(without, tmp_path, denoiser):
    for name, start in (("new", "shipped"), ("old", without)):
        assert train("fine-tune", start, tmp_path / name, "--steps=1") == 0
    kept = ds.load_model(tmp_path / "new/last.safetensors", "cpu").network.voxel_denoiser
    assert all((kept.state_dict()[name] == t).all() for name, t in denoiser.state_dict().items())
    shutil.copy(tmp_path / "new/last.safetensors", without)  # as an upgrade replaces the shipped
    assert main(["--train", "--resume", str(tmp_path / "old"), "--steps=2"]) == 0
    assert not ds.load_model(tmp_path / "old/last.safetensors").network.voxel_denoiser
