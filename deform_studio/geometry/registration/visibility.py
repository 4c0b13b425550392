"""Where a scanner stood, and which space it saw to be empty.

A wrong pose puts points of one scan in front of what the other scanner saw: a free-space violation
(Huber and Hebert, "Fully automatic registration of multiple 3D data sets", 2003). Files seldom say
where the scanner was, so that is estimated from the scan.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from deform_studio.geometry.registration.poses import pose_of, transform
from deform_studio.geometry.vectors import dot, frames_along, length, unit

_FAR = 60.0  # in radii of the scan: from here, its rays are as good as parallel
_MOST_HIDDEN = 0.1  # a scan that hides more of itself from every side is not one view
_LEAST_DOUBT, _MOST_DOUBT = 0.1, 0.45  # radians by which an estimated viewpoint may be off
_RADII = (2, 5, 11)  # in pixels, of the neighbourhoods that ranges are pooled over
_BORDER = 20  # pixels round the image
_STEEPEST = 4.0  # the slope, in depth over width, up to which a scanner still sees a surface


@dataclass(frozen=True, eq=False)
class RangeImage:
    """The least and greatest range round each pixel. Pixels are equal in solid angle.

    Points alone do not tell a surface's front from its back. So the scanner may have been at the
    far end of the rays, which a `side` of -1 stands for.
    """

    pose: np.ndarray  # from the scan's coordinates to the scanner's, which looks along +z
    pixel: float  # in radians
    doubt: float  # likewise, about the viewpoint
    corner: np.ndarray
    least: np.ndarray  # (R, X, Y), for each of `_RADII`
    greatest: np.ndarray
    outside: np.ndarray  # (X, Y) pixels to the outline
    outline_ranges: np.ndarray  # (X, Y) the range there
    side: int = 1

    @classmethod
    def of(
        cls, points: np.ndarray, viewpoint: np.ndarray, doubt: float, spacing: float
    ) -> "RangeImage":
        pose = _looking_at(points, viewpoint[None])[0]
        places, ranges = _project(transform(pose, points))
        pixel = max(1.2 * spacing / np.median(ranges), np.ptp(places, axis=0).max() / 500)
        corner = places.min(axis=0) - _BORDER * pixel
        pixels = ((places - corner) / pixel).astype(int)
        least = np.full(pixels.max(axis=0) + _BORDER, np.inf, dtype=np.float32)
        greatest = -least
        np.minimum.at(least, tuple(pixels.T), ranges.astype(np.float32))
        np.maximum.at(greatest, tuple(pixels.T), ranges.astype(np.float32))
        outside, nearest = ndimage.distance_transform_edt(np.isinf(least), return_indices=True)
        return cls(
            pose,
            float(pixel),
            doubt,
            corner,
            np.stack([ndimage.minimum_filter(least, 2 * radius + 1) for radius in _RADII]),
            np.stack([ndimage.maximum_filter(greatest, 2 * radius + 1) for radius in _RADII]),
            outside,
            least[tuple(nearest)],
        )

    def moved(self, pose: np.ndarray, side: int) -> "RangeImage":
        return replace(self, pose=self.pose @ np.linalg.inv(pose), side=self.side * side)

    def violations(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Masks (3, ...) of the points before the surface, behind it, and outside its outline."""
        places, ranges = _project(transform(self.pose, points))
        places = (places - self.corner) / self.pixel
        pixels = np.clip(places, 0, np.array(self.outside.shape) - 1)
        x, y = np.moveaxis(pixels.astype(int), -1, 0)
        # The farther a point is from the surface along its ray, the more an error in the
        # viewpoint shifts it across the image.
        doubt = 2 + self.doubt * np.abs(ranges - self.outline_ranges[x, y]) / (
            self.pixel * ranges + 1e-300
        )
        level = np.searchsorted(_RADII[1:], 1.3 * doubt)
        beyond = self.outside[x, y] + length(places - pixels) > doubt
        seen = self.outside[x, y] <= _RADII[0]
        before = seen & (ranges < self.least[level, x, y] - margin)
        behind = seen & (ranges > self.greatest[level, x, y] + margin)
        return np.stack([before, behind, beyond] if self.side > 0 else [behind, before, beyond])


def find_viewpoint(
    points: np.ndarray, normals: np.ndarray, areas: np.ndarray, spacing: float, stated: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """Where a centred scan was likely seen from, and the doubt in radians. None if not one view.

    From there the scan hides none of itself, and its points are sparse where they are seen at a
    slant. `points` are `spacing` apart, and `areas` is what a measured point has to itself at each.
    The `stated` place, which is the file's or its origin, is taken if it will do.
    """
    radius = length(points).max()

    def costs(viewpoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = _hidden_fractions(points, viewpoints, spacing)
        rays = points[:500] - viewpoints[:, None]
        slants = np.maximum(np.abs(dot(unit(rays), normals[:500])), 0.02)
        solid_angles = np.log(areas[:500] * slants / np.maximum(dot(rays, rays), 1e-300))
        unevenness = np.abs(solid_angles - np.median(solid_angles, axis=1, keepdims=True))
        return 4 * hidden + unevenness.mean(axis=1), hidden

    directions = _hemisphere(150)
    cost, _ = costs(_FAR * radius * directions)
    best = directions[cost.argmin()]
    # One or two flat faces look much the same from a whole range of directions.
    spread = np.arccos(min(np.abs(directions[cost < cost.min() + 0.015] @ best).min(), 1))
    doubt = float(np.clip(0.6 * spread, _LEAST_DOUBT, _MOST_DOUBT))
    random = np.random.default_rng(0)
    nearness = 0.0  # the radius over the distance, negative from the other side
    for reach in (1.0, 0.4):
        ways = unit(best + reach * random.normal(0, 0.1, (40, 3)))
        nears = nearness + reach * random.uniform(-0.35, 0.35, 40)
        ways[0], nears[0] = best, nearness
        nears = np.copysign(np.maximum(np.abs(nears), 1 / _FAR), nears)
        viewpoints = np.vstack([radius * ways / nears[:, None], stated])
        cost, hidden = costs(viewpoints)
        chosen = int(cost[:-1].argmin())
        best, nearness = ways[chosen], nears[chosen]
    if cost[-1] < cost[chosen] or hidden[chosen] > _MOST_HIDDEN:
        chosen = -1
    return (viewpoints[chosen], doubt) if hidden[chosen] <= _MOST_HIDDEN else None


def _hidden_fractions(points: np.ndarray, viewpoints: np.ndarray, spacing: float) -> np.ndarray:
    """From each viewpoint (V, 3), the fraction of the points that lie behind others: a z-buffer."""
    places, ranges = _project(transform(_looking_at(points, viewpoints), points))
    pixel = spacing / np.quantile(ranges[:, :200], 0.8, axis=1)
    x, y = np.moveaxis(np.floor(places / pixel[:, None, None]).astype(np.int64) % 128, -1, 0)
    pixels = (np.arange(len(viewpoints))[:, None] * 128 + x) * 128 + y
    nearest = np.full(len(viewpoints) * 128**2, np.inf)
    np.minimum.at(nearest, pixels.ravel(), ranges.ravel())
    return (ranges > nearest[pixels] + _STEEPEST * spacing).mean(axis=1)


def _looking_at(points: np.ndarray, viewpoints: np.ndarray) -> np.ndarray:
    rotation = frames_along(unit(points.mean(axis=0) - viewpoints + 1e-100))
    return pose_of(rotation, -dot(rotation, viewpoints[:, None]))


def _project(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places (..., 2) and ranges, in Lambert's azimuthal projection, which covers all round."""
    ranges = length(points)
    scale = np.sqrt(2 / np.maximum(ranges * (ranges + points[..., 2]), 1e-300))
    return points[..., :2] * scale[..., None], ranges


def _hemisphere(count: int) -> np.ndarray:
    """Evenly spread directions with z > 0: a Fibonacci lattice."""
    steps = np.arange(count) + 0.5
    z, angles = steps / count, np.pi * (3 - np.sqrt(5)) * steps
    return np.c_[np.sqrt(1 - z**2) * np.cos(angles), np.sqrt(1 - z**2) * np.sin(angles), z]
