"""Preparing what pretraining needs: in parallel, in cached chunks, so that it resumes.

A chunk's file is named by all that decides its contents, so a cache can be shared between runs and
copied to a machine that has neither sfepy nor VTK.
"""

import hashlib
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from deform_studio.geometry.frame import Frame
from deform_studio.geometry.sampling import sample_evenly
from deform_studio.pretraining.data.cantilever import POISSON_RANGE, Cantilever
from deform_studio.pretraining.options import Options
from deform_studio.runtime.atomic import atomic_path
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.paths import user_path
from deform_studio.runtime.progress import quietly, report

Arrays = dict[str, np.ndarray]

# Raise this whenever a chunk's contents would change.
_VERSION = 1
_CHUNK = 32
_STRETCH = 0.3


def procedural_clouds(total: int, count: int, cache: Path) -> np.ndarray:
    """`total` procedural shapes as clouds (total, count, 3) in farthest-point order."""
    from deform_studio.geometry.procedural import FAMILIES

    jobs = [(FAMILIES, start, count) for start in range(0, total, _CHUNK)]
    chunks = _cached("Making shapes", _make_clouds, jobs, cache)
    return np.concatenate([chunk["points"] for chunk in chunks])[:total].astype(np.float32)


def solved_cantilevers(
    shapes: np.ndarray, total: int, options: Options, cache: Path, *, vary: bool = True
) -> tuple[Arrays, int]:
    """Cantilevers made from `shapes` (n, P, 3) in turn, and how many of `total` were skipped.

    Each gets its own clamped end and Poisson's ratio and, if `vary`, its own proportions.
    """
    order = np.random.default_rng(0).permutation(len(shapes))
    jobs = []
    for start in range(0, total, _CHUNK):
        clouds = shapes[order[np.arange(start, min(start + _CHUNK, total)) % len(shapes)]]
        jobs.append((clouds.astype(np.float16), start, options.points, options.mesher, vary))
    chunks = [c for c in _cached("Solving ground truth", _solve_chunk, jobs, cache) if c]
    if not chunks:
        raise InputError(
            "None of the shapes could be meshed and solved. To train without physics, add "
            "--set fidelity=0 --set equilibrium=0."
        )
    solved = _joined(chunks)
    return solved, total - len(solved["nodes"])


def cache_folder(options: Options) -> Path:
    if options.cache:
        return user_path(options.cache)
    from platformdirs import user_cache_path

    return user_cache_path("deform-studio") / "ground-truth"


def _make_clouds(families: Sequence[str], start: int, count: int) -> Arrays:
    from deform_studio.geometry.procedural import make_shape

    clouds = []
    for index in range(start, start + _CHUNK):
        seed, family = divmod(index, len(families))
        points = sample_evenly(make_shape(families[family], seed), count).points
        clouds.append(Frame.around(points).enter(points))
    return {"points": np.array(clouds, np.float16)}


def _solve_chunk(clouds: np.ndarray, start: int, nodes: int, mesher: str, vary: bool) -> Arrays:
    solved = []
    for index, cloud in enumerate(clouds, start):
        random = np.random.default_rng(index)
        points = cloud * np.exp(vary * random.uniform(-_STRETCH, _STRETCH, 3))
        poisson, flip = random.uniform(*POISSON_RANGE), random.random() < 0.5
        try:
            cantilever = Cantilever.of(points, poisson, nodes, flip=flip, mesher=mesher)
            truth = quietly(cantilever.solve)()
        except InputError:
            continue
        arrays = cantilever.arrays(nodes)
        arrays["truth"] = truth[arrays.pop("rows")].astype(np.float32)
        solved.append({name: values[None] for name, values in arrays.items()})
    return _joined(solved) if solved else {}


def _joined(parts: list[Arrays]) -> Arrays:
    """One batch of several. Tetrahedra are padded with empty ones, all at node 0."""
    most = max(part["tets"].shape[1] for part in parts)
    for part in parts:
        part["tets"] = np.pad(part["tets"], ((0, 0), (0, most - part["tets"].shape[1]), (0, 0)))
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _cached(
    stage: str, work: Callable[..., Arrays], jobs: Sequence[tuple[Any, ...]], cache: Path
) -> list[Arrays]:
    """`work(*job)` for each job, read from the cache or else computed on all cores."""
    files = [cache / f"{_fingerprint(work, job)}.npz" for job in jobs]
    chunks = {file: chunk for file in files if (chunk := _read(file)) is not None}
    missing = {file: job for file, job in zip(files, jobs, strict=True) if file not in chunks}
    if missing:
        from joblib import Parallel, cpu_count, delayed

        try:
            cache.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the cache {cache}: {error.strerror}.") from error
        report(stage, len(chunks) / len(files))
        workers = Parallel(min(cpu_count(), len(missing)), return_as="generator", max_nbytes=None)
        results = workers(delayed(work)(*job) for job in missing.values())
        for file, chunk in zip(missing, results, strict=True):
            with atomic_path(file) as draft:
                np.savez(draft, allow_pickle=False, **chunk)
            chunks[file] = chunk
            report(stage, len(chunks) / len(files))
    return [chunks[file] for file in files]


def _fingerprint(work: Callable[..., Arrays], job: tuple[Any, ...]) -> str:
    digest = hashlib.sha256(f"{_VERSION} {work.__name__}".encode())
    for value in job:
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return digest.hexdigest()[:24]


def _read(file: Path) -> Arrays | None:
    """A cached chunk, unless it is absent or damaged."""
    try:
        with np.load(file) as chunk:
            return dict(chunk)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
