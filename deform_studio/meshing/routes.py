"""The ways from a shape in the unit ball to a checked solid, the most faithful first."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from deform_studio.geometry.cloud.normals import normals_of
from deform_studio.geometry.mesh.topology import piece_labels
from deform_studio.geometry.mesh.triangles import cover
from deform_studio.geometry.sampling import random_indices
from deform_studio.geometry.shapes import Cloud, Shape, Solid, Surface
from deform_studio.meshing.messages import (
    FEWEST_POINTS,
    NoInside,
    TooFewPoints,
    Unmeshable,
    counted,
    percent,
)
from deform_studio.meshing.reconstruction.closing import morphological_closing
from deform_studio.meshing.reconstruction.poisson import MOST_POINTS, poisson_surface
from deform_studio.meshing.reconstruction.samples import (
    Samples,
    check_has_area,
    cloud_samples,
    surface_samples,
)
from deform_studio.meshing.reconstruction.thickening import grid_wall, offset_wall
from deform_studio.meshing.repair.shells import RepairedSurface, repair_surface
from deform_studio.meshing.repair.union import Fusion, unite
from deform_studio.meshing.sizing import Sizing
from deform_studio.meshing.validation import TOLERANCE, SurfaceFit, measure_fit
from deform_studio.meshing.volume.filling import fill

_WIDER_BALLS = (1.6, 2.4)
_MOST_THIN_IF_SEALED = 0.25
_MOST_SHEETS = 0.3  # of a surface: with more loose sheets than this, repair is not tried
_DENSE = 30_000  # points, from which normals are sure enough for Poisson reconstruction
_SNAP = 1e-5  # joining parts moves faces by less than this
_PATCH_PITCH = 0.004
_GRAIN = 0.15  # of a cell: how rough a contour is


@dataclass
class CheckedSolid:
    """A solid that fits its input, and how it came about."""

    solid: Solid
    fit: SurfaceFit
    method: str
    notes: list[str] = field(default_factory=list)
    thin_share: float = 0.0
    least_wall: float = 0.0
    least_hole: float = 0.0
    fusion: Fusion = field(default_factory=Fusion)


def from_surface(surface: Surface, sizing: Sizing) -> CheckedSolid:
    """Keep the surface's own shape if it can be repaired, and otherwise reconstruct it."""
    repaired = repair_surface(surface.points, surface.faces)
    patch_faces = np.arange(3 * len(repaired.patches)).reshape(-1, 3)
    patches = cover(repaired.patches.reshape(-1, 3), patch_faces, _PATCH_PITCH)[0]
    try:
        return _from_repaired(surface, repaired, patches, sizing)
    except Unmeshable as fault:
        reason = str(fault)
    patched = Surface(
        np.vstack([surface.points, repaired.patches.reshape(-1, 3)]),
        np.vstack([surface.faces, patch_faces + len(surface.points)]),
    )
    try:
        checked = _reconstructed(surface, surface_samples(patched, sizing.detail), patches, sizing)
    except NoInside:
        if repaired.sheet_share > _MOST_SHEETS:
            raise
        raise Unmeshable(
            f"{reason}, and its walls are too thin to rebuild. Try a finer detail, or repair it"
        ) from None
    note = (
        f"The surface {reason}, so it was rebuilt on a grid, which rounds sharp edges. "
        "Narrow gaps are closed too."
    )
    parts = piece_labels(len(repaired.points), repaired.faces).max(initial=-1) + 1
    solid = checked.solid
    shells = piece_labels(len(solid.points), solid.tets).max() + 1 + solid.metadata["voids"]
    fusion = Fusion(int(parts - shells + 1) if parts > shells else 0)
    return replace(checked, notes=[*repaired.notes, note, *checked.notes], fusion=fusion)


def from_cloud(cloud: Cloud, sizing: Sizing) -> CheckedSolid:
    """Reconstruct a cloud. Points marked "invented" shape it, but are no evidence for it."""
    invented = cloud.fields.get("invented", np.zeros(len(cloud.points))).astype(bool)
    scanned, added = cloud.points[~invented], cloud.points[invented]
    if len(scanned) < FEWEST_POINTS:
        raise TooFewPoints
    if len(scanned) >= _DENSE and not len(added):
        with suppress(Unmeshable):
            return _from_poisson(cloud, sizing)
    samples = cloud_samples(scanned, sizing.detail, added)
    checked = _reconstructed(Cloud(scanned), samples, added, sizing)
    return replace(checked, least_hole=2 * samples.gap)


def _from_poisson(cloud: Cloud, sizing: Sizing) -> CheckedSolid:
    """Keeps small holes that closing would fill. Anything doubtful is left to closing."""
    cloud = cloud.take(random_indices(len(cloud.points), MOST_POINTS))
    check_has_area(cloud.points)
    made = poisson_surface(cloud.points, normals_of(cloud, outward=True), sizing.detail)
    if made.missed > 0.005 or made.invented.mean() > 0.05 or made.specks:
        raise Unmeshable("is not all one well-scanned surface")
    solid = fill(made.points, made.faces, sizing, _GRAIN * made.cell)
    fit = measure_fit(solid, cloud, made.points[made.invented], 3 * made.cell)
    fit.check(cloud)
    return CheckedSolid(solid, fit, "rebuilt", _invented_notes(fit))


def _invented_notes(fit: SurfaceFit) -> list[str]:
    if fit.invented_share < 0.001:
        return []
    return [f"{percent(fit.invented_share)} of the surface was invented, to close gaps."]


def from_sheet(sheet: Shape, thickness: float, sizing: Sizing, scale: float) -> CheckedSolid:
    """A wall with the sheet at its middle. `scale` turns lengths into the user's units."""
    if thickness > sheet.diagonal:
        raise Unmeshable(
            f"is only {scale * sheet.diagonal:.3g} across, less than that wall thickness"
        )
    note = f"Gave the shape a wall {scale * thickness:.4g} thick."
    if isinstance(sheet, Surface):
        with suppress(Unmeshable):
            return _from_wall(offset_wall(sheet, thickness), sizing, note)
        samples = surface_samples(sheet, sizing.detail)
    else:
        samples = cloud_samples(sheet.points, sizing.detail)
    return _from_wall(grid_wall(samples, thickness, scale), sizing, note, _GRAIN * samples.cell)


def _from_wall(wall: Surface, sizing: Sizing, note: str, grain: float = 0.0) -> CheckedSolid:
    solid = fill(wall.points, wall.faces, sizing, grain)
    fit = measure_fit(solid, wall, np.empty((0, 3)))
    fit.check(wall)
    return CheckedSolid(solid, fit, "wall", [note])


def snapped(points: np.ndarray, given: Shape, reach: float) -> np.ndarray:
    """The points, with those that are within `reach` of a side of the bounding box put on it."""
    low, high = given.bounds
    reaches = np.minimum(reach, 1e-3 * (high - low))
    for side in (low, high):
        points = np.where(np.abs(points - side) < reaches, side, points)
    return points


def _from_repaired(
    surface: Surface, repaired: RepairedSurface, patches: np.ndarray, sizing: Sizing
) -> CheckedSolid:
    if not repaired.closed or repaired.sheet_share > _MOST_SHEETS:
        raise Unmeshable("could not be closed")
    points, faces, fusion = unite(repaired.points, repaired.faces)
    solid = fill(points, faces, sizing)
    solid = replace(solid, points=snapped(solid.points, surface, _SNAP))
    fit = measure_fit(solid, surface, patches)
    notes = list(repaired.notes)
    if fusion.fused:
        notes.append(f"Joined {counted(fusion.fused, 'part')} where they touch or overlap.")
    if repaired.sheet_share:
        if np.quantile(fit.from_input, 0.995) > TOLERANCE / 2 * surface.diagonal:
            raise Unmeshable("has parts without thickness")
        share = f"{percent(repaired.sheet_share)} of the area"
        notes.append(f"Left out loose triangles that enclose nothing ({share}).")
    fit.check(surface)
    method = "repaired" if notes or solid.metadata["untangled"] else "exact"
    return CheckedSolid(solid, fit, method, [*notes, *solid.notes], fusion=fusion)


def _reconstructed(
    given: Shape, samples: Samples, patches: np.ndarray, sizing: Sizing
) -> CheckedSolid:
    try:
        return _reconstructed_once(given, samples, samples.gap, patches, sizing)
    except NoInside:
        # The ball may have slipped in through a sparse side. A sheet stays thin for any ball.
        for widening in _WIDER_BALLS if isinstance(given, Cloud) else ():
            with suppress(Unmeshable):
                wider = replace(samples, gap=widening * samples.gap)
                checked = _reconstructed_once(given, wider, samples.gap, patches, sizing)
                if checked.thin_share < _MOST_THIN_IF_SEALED:
                    return checked
        raise
    except Unmeshable:
        # A smoother closing is easier to mesh, but must fit just as well.
        return _reconstructed_once(given, samples.blurred(), samples.gap, patches, sizing)


def _reconstructed_once(
    given: Shape, samples: Samples, gap: float, patches: np.ndarray, sizing: Sizing
) -> CheckedSolid:
    closing = morphological_closing(samples)
    solid = fill(closing.points, closing.faces, sizing, _GRAIN * samples.cell)
    patches = np.vstack([patches, closing.patches])
    fit = measure_fit(solid, given, patches, gap)
    fit.check(given, gap, samples.noise)
    notes = [f"Left out {counted(closing.specks, 'loose speck')}."] if closing.specks else []
    notes += _invented_notes(fit)
    return CheckedSolid(solid, fit, "rebuilt", notes, closing.thin_share, closing.least_wall)
