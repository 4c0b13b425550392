"""The bearing pressure under a point load, which the judged stress leaves out."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from deform_studio.elasticity.analyses.solution import Solution
from deform_studio.elasticity.conditions import Force
from deform_studio.elasticity.failure import Mode, strengths
from deform_studio.elasticity.fem.loads import jaw_of
from deform_studio.elasticity.quantities import format_number, format_quantity
from deform_studio.elasticity.regions.boundary import boundary_of

# A half-space first yields under an even pressure of about this many yield strengths (Johnson,
# Contact Mechanics, 1985).
_RESTRAINT = 1.5


@dataclass(frozen=True)
class Dent:
    """Pascals, and areas in the part's unit."""

    pressure: float
    area: float
    needed: float  # the area that gives the wanted factor

    def describe(self, unit: str) -> str:
        return (
            f"A force bears with {format_quantity(self.pressure, 'stress')} on "
            f"{format_number(self.area, 2)} {unit}². Not to dent the part, it needs "
            f"{format_number(self.needed, 2)} {unit}²."
        )


def dent_of(solution: Solution, wanted: float) -> Dent | None:
    """The force that presses hardest, if the `wanted` multiple of it would dent the part."""
    known, problem, mesh = strengths(solution.material), solution.problem, solution.mesh
    limit = min(_RESTRAINT * known.get(Mode.YIELDING, np.inf), known.get(Mode.CRUSHING, np.inf))
    dents = []
    for load in solution.loads:
        if isinstance(load, Force) and jaw_of(problem, load) is None:
            area = float(boundary_of(mesh.solid).areas[problem.surface(load).faces].sum())
            pressure = load.size / (area * mesh.metres**2)
            dents.append(Dent(pressure, area, area * wanted * pressure / limit))
    return max(
        (one for one in dents if one.needed > one.area), key=attrgetter("pressure"), default=None
    )
