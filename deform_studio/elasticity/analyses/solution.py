"""The fields that a static analysis gives, in the user's units."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from deform_studio.elasticity import tensors
from deform_studio.elasticity.analyses.buckling import Buckling
from deform_studio.elasticity.analyses.contact_state import ContactState
from deform_studio.elasticity.analyses.first_failure import Cause, first_failure
from deform_studio.elasticity.analyses.load_path import Step
from deform_studio.elasticity.analyses.loading import Loading
from deform_studio.elasticity.analyses.rigid_equilibrium import Loose
from deform_studio.elasticity.analyses.static import DISPLACEMENT, ROTATION, STRESS, Response
from deform_studio.elasticity.conditions import Load, Support
from deform_studio.elasticity.failure import safety_factors
from deform_studio.elasticity.fem.elements import element
from deform_studio.elasticity.fem.hyperelasticity import hooke
from deform_studio.elasticity.materials import Material
from deform_studio.elasticity.quantities import (
    format_number,
    format_point,
    format_quantity,
    parse_vector,
)
from deform_studio.elasticity.regions.boundary import boundary_of
from deform_studio.geometry.shapes import Solid
from deform_studio.runtime.errors import InputError, StudioError

# Linear theory drops terms of the order of the strain and of the rotation squared, and the
# second-order terms. These are the limits for a result, and the wider ones for a safety factor,
# which is also checked against the second-order stress itself.
SMALL_STRAIN, SMALL_ROTATION, SMALL_SECOND_ORDER = 0.05, 0.1, 0.05
_FACTOR_STRAIN, _FACTOR_ROTATION, _FACTOR_SECOND_ORDER = 0.1, 0.3, 0.15
_FACTOR_ERROR = 0.03
# With less second-order stress than this at its buckling load, a part gives way there at once.
_STRAIGHT = 0.05
_NEARLY_BUCKLED = 0.95  # of the buckling load, which is as far as a load path is searched
# Fields that only some results have, and that must not survive from an earlier one.
_FIELDS = ("safety_factor", "outside_linear_theory")


class Theory(StrEnum):
    AUTO = "auto"  # linear wherever what that neglects is small, and otherwise large
    LINEAR = "linear"
    LARGE = "large"


@dataclass(frozen=True, eq=False)
class Limit:
    """The `multiple` of the loads at which a part first fails, and its state at or near that."""

    multiple: float
    cause: Cause
    solution: "Solution"

    @property
    def theory(self) -> Theory:
        return self.solution.theory


@dataclass(frozen=True, eq=False)
class Reaction:
    """What one support does to the part: newtons, and newton metres about its `centre`."""

    support: Support
    force: np.ndarray
    moment: np.ndarray
    centre: np.ndarray


@dataclass(frozen=True, eq=False)
class Probe:
    """Every result at one place, in the units of `Solution`."""

    point: np.ndarray
    displacement: np.ndarray
    strain: np.ndarray
    stress: np.ndarray
    von_mises: float
    principal_stress: np.ndarray
    safety_factor: float | None

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class Solution:
    """Arrays have a row for each of `solid.points`. Lengths are in `unit`, and the rest in SI.

    The fields belong to `multiple` times the `loads`, which is 1 unless the part collapsed first.
    In large `theory`, stress is Cauchy's, in axes that turn with the material.
    """

    def __init__(
        self,
        loading: Loading,
        material: Material,
        loads: tuple[Load, ...],
        scale: float,
        asked: Theory,
    ) -> None:
        """The linear solution for `scale` times the loading's case. `in_theory` goes on from it."""
        problem = self.problem = loading.problem
        self.solid, self.unit, self.mesh = problem.solid, problem.unit, problem.mesh
        self.supports, self.material, self.loads = problem.supports, material, loads
        self.loading, self._scale, self.asked = loading, scale, asked
        self.is_preview = False
        self.collapse_factor: float | None = None
        self._show(1.0, loading.response.times(scale), loading.contact, Theory.LINEAR)

    def _show(
        self, multiple: float, response: Response, contact: ContactState | None, theory: Theory
    ) -> None:
        self.multiple, self.theory = multiple, theory
        self._response, self._contact = response, contact
        # These two also cover the mid-side nodes: (3, n) in `unit`, and (6, n).
        self.nodal_displacement = response.nodal[DISPLACEMENT] / self.mesh.metres
        self.nodal_stress = response.nodal[STRESS] * self.material.young
        if self.problem.grading is not None:
            self.nodal_stress *= self.problem.grading.nodal_stiffness
        self._stress = self.nodal_stress[:, : len(self.solid.points)]

    def _another(
        self, multiple: float, response: Response, contact: ContactState | None, theory: Theory
    ) -> Self:
        other = copy(self)
        for name in list(vars(other)):  # another thread may be filling the cache of `self`
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        other._show(multiple, response, contact, theory)
        return other

    def _linear_at(self, multiple: float) -> Self:
        response = self.loading.response.times(multiple * self._scale)
        return self._another(multiple, response, self.loading.contact, Theory.LINEAR)

    def _at(self, step: Step) -> Self:
        multiple = round(step.multiple / self._scale, 12)
        return self._another(multiple, step.response, step.state.contact, Theory.LARGE)

    def in_theory(self) -> Self:
        """This linear solution, or the large one where that is asked for or needed."""
        wanted = self.asked == Theory.LARGE or (
            self.asked == Theory.AUTO and self.outside_linear_theory
        )
        if not wanted or self.loose or not self._response.energy:
            return self
        buckles = self.buckling_factor
        bending = buckles * self._scale * self.loading.second_order.stress_ratio
        if buckles < 1 and bending < _STRAIGHT:
            found = self._linear_at(buckles)
            found.collapse_factor = buckles
            return found
        path = self.loading.path
        last = [path.steps[0], *path.towards(self._scale)][-1]
        found = self._at(last)
        if found.multiple < 1 and path.collapses:
            found.collapse_factor = found.multiple
        elif found.multiple < 1 and self.asked == Theory.LARGE:
            raise StudioError(
                f"The deformation could be followed to only {found.multiple:.0%} of the loads, "
                "where cells are crushed or stretched too far. Lower the loads, or round the "
                "corners at the supports."
            )
        elif found.multiple < 1:
            return self
        return found

    @property
    def linear(self) -> Self:
        """The solution for the same loads in linear theory."""
        if self.theory == Theory.LINEAR and self.multiple == 1:
            return self
        other = self._linear_at(1.0)
        other.collapse_factor = None
        return other

    @property
    def path(self) -> tuple[Self, ...]:
        """The solutions from no load up to this one. In linear theory there is none between."""
        steps = self.loading.path.steps[1:] if self.theory == Theory.LARGE else []
        reached = self.multiple * self._scale * (1 - 1e-9)
        return (self._linear_at(0.0), *(self._at(s) for s in steps if s.multiple < reached), self)

    @property
    def buckling(self) -> Buckling:
        """Linear buckling under the loads. The first call takes about as long as a solve."""
        return self.loading.buckling.under(self._scale)

    @property
    def buckling_factor(self) -> float:
        """How many times the loads buckle the perfect part; infinite if nothing is compressed."""
        return self.buckling.factor

    @property
    def buckling_shape(self) -> np.ndarray:
        """(3, n), like `nodal_displacement`, with a largest displacement of 1."""
        return self.buckling.nodal_shape

    @property
    def buckling_known(self) -> bool:
        return self.loading.buckling_known

    @property
    def loose(self) -> Loose | None:
        """How the part gets away from its one-sided supports. It was then solved as if glued."""
        return self.loading.loose

    @cached_property
    def touching(self) -> np.ndarray:
        """(n,): whether a one-sided support presses on each node."""
        touching = np.zeros(len(self.mesh.nodes), dtype=bool)
        if self._contact is not None:
            touching[self._contact.contact.points.nodes[self._contact.closed]] = True
        return touching

    def limit(self, utilisation: Callable[["Solution"], float], up_to: float = np.inf) -> Limit:
        """Where the part first fails: by `utilisation` reaching 1, by buckling or by collapse.

        Large deformation is followed if linear theory does not last that far, up to a multiple.
        """
        buckles = self.buckling.factor * self.buckling.knock_down
        breaks = 1 / max(utilisation(self.linear), 1e-300)
        capped = Cause.BUCKLING if buckles <= up_to else Cause.BEYOND
        most, searched = min(buckles, up_to), min(_NEARLY_BUCKLED * buckles, up_to)
        if self.lasts_to(min(breaks, searched), utilisation):
            cause = Cause.STRENGTH if breaks <= most else capped
            return Limit(min(breaks, most), cause, self._linear_at(min(breaks, most, 1e12)))
        found, cause, step = first_failure(
            self.loading.path,
            lambda step: utilisation(self._at(step)),
            breaks * self._scale,
            searched * self._scale,
        )
        multiple = found / self._scale
        if cause == Cause.BEYOND and multiple >= searched * (1 - 1e-9):
            multiple, cause = most, capped
        return Limit(multiple, cause, self._at(step))

    def lasts_to(
        self, multiple: float, utilisation: Callable[["Solution"], float] | None = None
    ) -> bool:
        """Whether linear theory will do for a safety factor, up to a multiple of the loads."""
        if self.asked == Theory.LINEAR or self.loose or not self.loading.response.energy:
            return True
        linear, second = self._linear_at(multiple), self.loading.second_order
        size = multiple * self._scale
        # Near buckling, the higher terms are a geometric series.
        weight = size / max(1 - multiple / self.buckling_factor, 1e-9)
        if (
            linear.largest_strain > _FACTOR_STRAIN
            or linear.largest_rotation > _FACTOR_ROTATION
            or weight * second.stress_ratio > _FACTOR_SECOND_ORDER
        ):
            return False
        if utilisation is None:
            return True
        added, nodal = size * weight * second.point_stress, linear._response.nodal.copy()
        nodal[STRESS] += self.problem.assembly.at_nodes(added).T
        point_stress = linear._point_stress(slice(None)) + added
        response = replace(linear._response, nodal=nodal, point_stress=point_stress)
        corrected = utilisation(self._another(multiple, response, self._contact, Theory.LINEAR))
        plain = utilisation(linear)
        return max(corrected, plain) < 1 - _FACTOR_ERROR or abs(corrected - plain) <= _FACTOR_ERROR

    def cell_stress(self, cells: np.ndarray) -> np.ndarray:
        """The solid material's unaveraged stress (k, 4, 6) at these cells' quadrature points."""
        stress = self.problem.assembly.at_usual_points(self._point_stress(cells), cells)
        return self.material.young * stress

    def nodal_forces(self, nodes: np.ndarray) -> np.ndarray:
        """The forces (k, 3) from outside that the cells' stresses balance at these nodes."""
        cells = np.flatnonzero(np.isin(self.mesh.cells, nodes).any(axis=1))
        stress = tensors.as_matrices(self._point_stress(cells).reshape(-1, 6).T)
        forces = self.problem.assembly.internal_forces(stress.reshape(len(cells), -1, 3, 3), cells)
        return self.material.young * forces[nodes]

    def _point_stress(self, cells: np.ndarray | slice) -> np.ndarray:
        if self._response.point_stress is not None:
            return self._response.point_stress[cells]
        gradient = self.problem.assembly.gradients_of(self._response.nodal[DISPLACEMENT].T, cells)
        return hooke(gradient, self.material.poisson)[
            ..., tensors.TENSOR_ROWS, tensors.TENSOR_COLUMNS
        ]

    @cached_property
    def nodal_strain(self) -> np.ndarray:
        """(6, n)"""
        if self._response.strain is not None:
            return self._response.strain
        return tensors.strain_of(self.material.young * self._response.nodal[STRESS], self.material)

    @cached_property
    def displacement(self) -> np.ndarray:
        """(N, 3)"""
        return self.nodal_displacement[:, : len(self.solid.points)].T.copy()

    @cached_property
    def distance_moved(self) -> np.ndarray:
        """(N,)"""
        return np.sqrt(np.einsum("ij,ij->i", self.displacement, self.displacement))

    @cached_property
    def stress(self) -> np.ndarray:
        """(N, 3, 3)"""
        return tensors.as_matrices(self._stress)

    @cached_property
    def strain(self) -> np.ndarray:
        """(N, 3, 3)"""
        return tensors.as_matrices(self.nodal_strain[:, : len(self.solid.points)])

    @cached_property
    def von_mises(self) -> np.ndarray:
        """(N,)"""
        return tensors.von_mises(self._stress)

    @cached_property
    def principal_stress(self) -> np.ndarray:
        """(N, 3), from the largest tension to the largest compression."""
        return tensors.principal(self._stress).T

    @cached_property
    def safety_factor(self) -> np.ndarray | None:
        """(N,): strength over the raw stress, or None for a material without a strength."""
        return safety_factors(self._stress, self.material)

    @cached_property
    def reactions(self) -> tuple[Reaction, ...]:
        """One for each support, in their order."""
        mesh, each = self.mesh, self.problem.constraints.each
        reactions = self.material.young * self._response.reactions
        return tuple(
            Reaction(one.support, force, moment, mesh.origin + one.centre / mesh.metres)
            for one, (force, moment) in zip(each, reactions, strict=True)
        )

    @property
    def reaction(self) -> np.ndarray:
        """(3,): the force of all the supports together."""
        return self.material.young * self._response.reactions[:, 0].sum(axis=0)

    @property
    def mass(self) -> float | None:
        """Kilograms, or None for a material without a density."""
        volume = float(self.problem.assembly.nodal_volumes.sum())
        return None if self.material.density is None else self.material.density * volume

    @property
    def strain_energy(self) -> float:
        return float(self._response.energy) * self.material.young

    @cached_property
    def largest_strain(self) -> float:
        strains = tensors.principal(self.nodal_strain[:, : len(self.solid.points)])
        return float(np.abs(strains).max())

    @cached_property
    def largest_rotation(self) -> float:
        """Radians."""
        turns = self._response.nodal[ROTATION]
        return float(np.sqrt(np.einsum("in,in->n", turns, turns).max()))

    @property
    def outside_linear_theory(self) -> bool:
        """Whether this is a linear solution whose neglected terms are not small."""
        if self.theory == Theory.LARGE:
            return False
        if self.largest_strain > SMALL_STRAIN or self.largest_rotation > SMALL_ROTATION:
            return True
        if self.is_preview or not self._response.energy:
            return False
        second, size = self.loading.second_order, self.multiple * self._scale
        return size * max(second.stress_ratio, second.displacement_ratio) > SMALL_SECOND_ORDER

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences to show wherever this result is shown."""
        if self.loose:
            return (f"The part {self.loose}, so the figures are for a part glued to its supports.",)
        if self.collapse_factor is not None:
            return (
                f"As drawn, the part collapses at {format_number(self.collapse_factor, 2)} times "
                "the loads. The figures are for the last load that it bears.",
            )
        if not self.outside_linear_theory:
            return ()
        return (
            f"Outside linear theory: strain reaches {format_number(100 * self.largest_strain, 2)}% "
            f"and rotation {format_number(np.degrees(self.largest_rotation), 2)}°, which changes "
            "how the part carries its loads. The figures are not reliable at this load.",
        )

    def probe(self, point: ArrayLike) -> Probe:
        """Every result at a place in the part or on its surface."""
        place = np.array(parse_vector(point, "number", "A probe's point"))
        cell, reference, gap = self.mesh.locate(place)
        size = boundary_of(self.mesh.solid).diagonal
        if gap > 0.02 * size:
            raise InputError(
                f"{format_point(place, size)} is about {format_number(gap, 2)} {self.unit} outside "
                "the part. Probe a place in it or on its surface, as it stands at rest."
            )
        nodes, weights = self.mesh.cells[cell], element(10).values(reference[None])[0]
        stress = self.nodal_stress[:, nodes] @ weights
        factor = safety_factors(stress, self.material)
        return Probe(
            place,
            self.nodal_displacement[:, nodes] @ weights,
            tensors.as_matrices(self.nodal_strain[:, nodes] @ weights),
            tensors.as_matrices(stress),
            float(tensors.von_mises(stress)),
            tensors.principal(stress),
            None if factor is None else float(factor),
        )

    def as_solid(self, exaggeration: float = 0.0) -> Solid:
        """The solid with the results as fields, at rest or moved by that many times its motion."""
        fields = {
            "displacement": self.displacement,
            "von_mises": self.von_mises,
            "principal_stress": self.principal_stress,
            "stress": self._stress.T,
            "strain": self.nodal_strain[:, : len(self.solid.points)].T,
        }
        if self.safety_factor is not None:
            fields["safety_factor"] = self.safety_factor
        if self.outside_linear_theory:
            fields["outside_linear_theory"] = np.ones(len(self.solid.points), dtype=np.uint8)
        facts = {
            "unit": self.unit,
            "theory": str(self.theory),
            "outside_linear_theory": self.outside_linear_theory,
        }
        return replace(
            self.solid,
            points=self.solid.points + exaggeration * self.displacement,
            fields={name: kept for name, kept in self.solid.fields.items() if name not in _FIELDS}
            | fields,
            notes=self.warnings,
            metadata=self.solid.metadata | facts,
        )

    def __repr__(self) -> str:
        moved, peak = self.distance_moved.max(), format_quantity(self.von_mises.max(), "stress")
        marked = "; outside linear theory" if self.outside_linear_theory else ""
        return f"<Result: moves up to {format_number(moved)} {self.unit}, von Mises {peak}{marked}>"
