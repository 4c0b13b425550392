"""`compare`: a scan's signed deviation from a reference, and the figures that sum it up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.geometry.bounds import robust_diagonal
from deform_studio.geometry.cloud.duplicates import merge_duplicates
from deform_studio.geometry.cloud.neighbours import build_tree, nearest
from deform_studio.geometry.cloud.normals import normals_of
from deform_studio.geometry.cloud.voxels import voxel_means
from deform_studio.geometry.georeference import LocalMetres
from deform_studio.geometry.mesh.signed_distance import SignedDistance
from deform_studio.geometry.shapes import Shape, Solid, Surface, as_shape
from deform_studio.geometry.units import UNIT, unit_ratio
from deform_studio.geometry.vectors import dot, length
from deform_studio.runtime.errors import InputError
from deform_studio.runtime.progress import report

DEVIATION = "deviation"
NOT_ALIGNED = "Most of the scan is far from the reference. Align them first."
_AT_ONCE = 20_000
_BARS = 60
_APART = 0.03  # of the size: with a larger median distance, the shapes were not aligned


def compare(scan: Shape | ArrayLike, reference: Shape | ArrayLike) -> Shape:
    """The scan with the field "deviation": how far each point lies outside the reference.

    It is negative inside, as in a dent, and in the scan's unit. The shapes are compared where they
    are, so `align` them first.

    >>> square = Surface([(0, 0, 0), (9, 0, 0), (9, 9, 0), (0, 9, 0)], [(0, 1, 2), (0, 2, 3)])
    >>> compare([(1, 2, 0.25), (7, 3, -0.125)], square).fields["deviation"].tolist()
    [0.25, -0.125]
    """
    scan, reference = as_shape(scan, "The scan"), as_shape(reference, "The reference")
    local = LocalMetres.around(scan, reference)
    ours, theirs = _entered(scan, local), _entered(reference, local)
    theirs = replace(theirs, points=theirs.points * unit_ratio(theirs.metadata, ours.metadata))
    report("Reading the reference")
    is_mesh = isinstance(theirs, Surface | Solid)
    measure = SignedDistance(theirs.points, theirs.faces) if is_mesh else _to_cloud(theirs)  # type: ignore[attr-defined]
    size = robust_diagonal(theirs.points)
    # Neighbouring points meet the same triangles, which are then still in the cache.
    order = np.argsort(voxel_means(ours.points, size / 30)[1])
    deviations = np.empty(len(order))
    for start in range(0, len(order), _AT_ONCE):
        report("Comparing", start / len(order))
        some = order[start : start + _AT_ONCE]
        deviations[some] = measure(ours.points[some])
    notes = [f"Compared with {reference.name or 'the reference'}."]
    if np.median(np.abs(deviations)) > _APART * size:
        notes.append(NOT_ALIGNED)
    return replace(scan.with_fields(**{DEVIATION: deviations}), notes=(*scan.notes, *notes))


def _entered(shape: Shape, local: LocalMetres) -> Shape:
    """A shape that states its unit is in that, whatever the other's heights are in."""
    has_own_unit = UNIT in shape.metadata and not local.geographic
    return (LocalMetres.around(shape) if has_own_unit else local).enter(shape)


def _to_cloud(reference: Shape) -> Callable[[np.ndarray], np.ndarray]:
    """Over the cloud, the height above its nearest point's plane. Beside it, the whole distance."""
    points, copies = merge_duplicates(reference.points)
    normals = np.empty_like(points)
    normals[copies] = normals_of(reference)
    tree = build_tree(points)

    def measure(queries: np.ndarray) -> np.ndarray:
        partners = nearest(tree, queries)[1][:, 0]
        offsets = queries - points[partners]
        distances, heights = length(offsets), dot(offsets, normals[partners])
        reach = 2 * nearest(tree, points[partners], 7)[0][:, -1]
        over = distances**2 - heights**2 <= reach**2
        return np.where(over, heights, np.copysign(distances, heights))

    return measure


@dataclass(frozen=True, eq=False)
class DeviationSummary:
    """Lengths are in `unit`, if that is known. `within`, `above` and `below` are fractions."""

    points: int
    unit: str
    mean: float
    standard_deviation: float
    rms: float
    lowest: float
    highest: float
    most: float  # 95% of the points are this close
    tolerance: float
    within: float
    above: float
    below: float
    limit: float
    """The histogram's `counts` run from minus this to this. Its end bars take what lies beyond."""
    counts: np.ndarray

    def rows(self) -> dict[str, str]:
        """The figures, as people read them."""

        def length(value: float, sign: str = "") -> str:
            text = f"{value:{sign}.3g} {self.unit}".strip()
            return text.replace("-", "−", 1) if value < 0 else text

        def percent(fraction: float) -> str:
            # A few points out of tolerance must not round to none.
            return f"{np.clip(fraction, 0.001 * (fraction > 0), 1 - 0.001 * (fraction < 1)):.1%}"

        return {
            f"Within ±{length(self.tolerance)}": percent(self.within),
            "Above (too much material)": percent(self.above),
            "Below (too little)": percent(self.below),
            "Mean": length(self.mean, "+"),
            "Standard deviation": length(self.standard_deviation),
            "RMS": length(self.rms),
            "95% within": length(self.most),
            "Lowest": length(self.lowest, "+"),
            "Highest": length(self.highest, "+"),
        }

    def __str__(self) -> str:
        return "\n".join(f"{name:28}{value}" for name, value in self.rows().items())


def summarise_deviation(compared: Shape, tolerance: float | None = None) -> DeviationSummary:
    """The figures of a shape from `compare`, for a band of ±`tolerance`.

    By default that is about 0.2% of the shape's diagonal, rounded to 1, 2 or 5.
    """
    if not isinstance(compared, Shape) or DEVIATION not in compared.fields:
        raise InputError('The shape has no field "deviation". Compare it with a reference first.')
    compared = LocalMetres.around(compared).enter(compared)
    if tolerance is None:
        tolerance = _round_number(0.002 * robust_diagonal(compared.points))
    check_tolerance(tolerance)
    values = compared.fields[DEVIATION]
    most, nearly_all = np.quantile(np.abs(values), [0.95, 0.999])
    # A small dent should still be on the scale, but not a few points that are far off.
    limit = max(2.0 * tolerance, min(1.1 * nearly_all, 5 * max(most, tolerance)))
    return DeviationSummary(
        points=len(values),
        unit=str(compared.metadata.get(UNIT, "")),
        mean=float(values.mean()),
        standard_deviation=float(values.std()),
        rms=float(np.sqrt(np.mean(values**2))),
        lowest=float(values.min()),
        highest=float(values.max()),
        most=float(most),
        tolerance=float(tolerance),
        within=float(np.mean(np.abs(values) <= tolerance)),
        above=float(np.mean(values > tolerance)),
        below=float(np.mean(values < -tolerance)),
        limit=float(limit),
        counts=np.histogram(values.clip(-limit, limit), _BARS, (-limit, limit))[0],
    )


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < np.inf):
        raise InputError(f"The tolerance must be a length above zero, not {tolerance!r}.")


def _round_number(value: float) -> float:
    candidates = 10 ** np.floor(np.log10(value)) * np.array([1, 2, 5, 10])
    return float(f"{candidates[np.abs(np.log(candidates / value)).argmin()]:.1g}")
