"""Subsampling a shape."""

from deform_studio.geometry.sampling import as_cloud, random_indices, sample_evenly
from deform_studio.geometry.shapes import Cloud, Shape

# Even spreading takes the square of the count in steps.
SPREAD_EVENLY_UP_TO = 10_000


def subsample(shape: Shape, count: int) -> Cloud:
    """`count` points of a cloud, or drawn from a mesh's surface, with their fields."""
    if count <= SPREAD_EVENLY_UP_TO:
        return sample_evenly(shape, count)
    cloud = as_cloud(shape, count)
    return cloud.take(random_indices(len(cloud.points), count))
