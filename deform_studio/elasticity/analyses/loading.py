"""One load case on one problem, and all that has been found out about it.

None of it depends on Young's modulus, and it answers for any positive multiple of the loads. Each
analysis runs when it is first asked for.
"""

from functools import cached_property

import numpy as np

from deform_studio.elasticity.analyses.bracing import bracing
from deform_studio.elasticity.analyses.buckling import Buckling, buckle
from deform_studio.elasticity.analyses.contact_state import ContactForces, ContactState
from deform_studio.elasticity.analyses.load_path import LoadPath
from deform_studio.elasticity.analyses.newton import State, newton, response_of
from deform_studio.elasticity.analyses.rigid_equilibrium import Loose, RigidPart
from deform_studio.elasticity.analyses.second_order import SecondOrder, second_order
from deform_studio.elasticity.analyses.static import DISPLACEMENT, LinearStatic, Response
from deform_studio.elasticity.analyses.tangent import Tangent
from deform_studio.elasticity.fem.block_sparse import one_blas_thread
from deform_studio.elasticity.fem.contact import Contact
from deform_studio.elasticity.fem.loads import LoadCase
from deform_studio.elasticity.materials import lame
from deform_studio.runtime.errors import StudioError


class Loading:
    """`response` is linear theory's. If the part is `loose`, its supports were taken as bonded."""

    def __init__(
        self,
        static: LinearStatic,
        case: LoadCase,
        known: Response | None = None,
        near: ContactState | None = None,
    ) -> None:
        """It is solved unless `known`. The search for contact starts from one `near` it, if any."""
        self.static, self.problem, self.case = static, static.problem, case
        self.contact: ContactState | None = None
        self.loose: Loose | None = None
        self._tangent: Tangent | None = None
        self._modes: tuple[Buckling, np.ndarray] | None = None
        self._second: SecondOrder | None = None
        if known is not None:
            self.response = known
        elif self.problem.contact is not None:
            self.response = self._find_contact(self.problem.contact, near)
        else:
            forces, prescribed = case.nodal_forces(self.problem)[None], np.array([case.prescribed])
            self.response = static.respond(case.poisson, forces, prescribed)[0][0]

    def multiple_for(self, case: LoadCase) -> float | None:
        """The positive multiple that another case is of this one, if the answer scales to it."""
        multiple = case.multiple_of(self.case)
        if multiple is None or multiple <= 0:
            return None
        gaps = self.contact is not None and self.contact.contact.has_gaps and not self.loose
        return None if gaps and not np.isclose(multiple, 1, rtol=1e-9) else multiple

    @property
    def buckling_known(self) -> bool:
        return self._modes is not None

    @property
    def second_order_known(self) -> bool:
        return self._second is not None

    @property
    def buckling(self) -> Buckling:
        return self._buckling_modes()[0]

    @property
    def second_order(self) -> SecondOrder:
        if self._second is None:
            with one_blas_thread():
                tangent = self._stiffness()
                self._second = second_order(self.problem, self.case, self._displacement, tangent)
        return self._second

    @cached_property
    def path(self) -> LoadPath:
        buckling, modes = self._buckling_modes()
        linear, neglected = State(self._displacement, np.zeros(0), self.contact), self.second_order
        return LoadPath(
            self.static, self.case, linear, 1 / buckling.factor, modes, neglected.stress_ratio
        )

    def release(self, shared: bool = True) -> None:
        """Free its own factorised matrix, and the `shared` one. They are made again if needed."""
        self._tangent = None
        if shared:
            self.static.last = None

    @property
    def _displacement(self) -> np.ndarray:
        return np.ascontiguousarray(self.response.nodal[DISPLACEMENT].T)

    def _buckling_modes(self) -> tuple[Buckling, np.ndarray]:
        if self._modes is None:
            with one_blas_thread():
                tangent = self._braced_stiffness()
                self._modes = buckle(self.problem, self.case, self._displacement, tangent)
        return self._modes

    def _stiffness(self) -> Tangent:
        if self.contact is None:
            system = self.static.system(self.case.poisson)
            return Tangent(system.multiply, system)
        if self._tangent is None:
            self._tangent = self._touching(self.contact)
        return self._tangent

    def _braced_stiffness(self) -> Tangent:
        if self.contact is None or self.loose:
            return self._stiffness()
        problem, case = self.problem, self.case
        applied = [case.nodal_forces(problem), case.jaw_forces(problem)]
        sizes = np.linalg.norm(np.vstack([*applied, self.response.reactions[:, 0]]), axis=1)
        # Each force that goes in at one place comes out at another.
        braced = bracing(problem, self.contact, sizes.sum() / 2)
        return self._stiffness() if braced is self.contact else self._touching(braced)

    def _touching(self, state: ContactState) -> Tangent:
        drives = self.case.jaw_forces(self.problem)
        forces = ContactForces(state, self._displacement, drives, False)
        stiffness = self.problem.assembly.stiffness(*lame(self.case.poisson))
        like = None if self._tangent is None else self._tangent.system
        return Tangent.assembled(self.static.solver, stiffness, forces, like=like)

    @one_blas_thread()
    def _find_contact(self, contact: Contact, near: ContactState | None = None) -> Response:
        problem, case = self.problem, self.case
        forces, drives = case.nodal_forces(problem), case.jaw_forces(problem)
        rigid = RigidPart(problem, contact, forces, drives)
        self.loose = self.loose or rigid.looseness()
        if self.loose:
            first = ContactState.first(contact, 0 * contact.points.gaps, bonded=True)
        else:
            first = ContactState.first(contact, rigid.settled_gaps())
            first = first if near is None or near.bonded else first.like(near)
        guess = State(case.prescribed * problem.constraints.prescribed, np.zeros(0), first)
        try:
            found = newton(self.static, case, guess, False)
        except ArithmeticError as error:
            raise StudioError(
                "No steady contact was found, so there is no result. The part may be on the point "
                "of slipping or tipping. Change the friction a little, or add a support."
            ) from error
        self.contact, self._tangent = found.state.contact, found.tangent
        # What a rigid part could do by wedging itself, an elastic one may not.
        adrift = np.abs(contact.weak * found.state.displacement[contact.points.nodes]).sum()
        total = np.abs(forces).sum() + np.abs(drives).sum()
        if self.loose is None and adrift > 1e-3 * total > 0:
            self.loose = Loose.TURNS if contact.bores else Loose.SLIDES
            return self._find_contact(contact)
        return response_of(problem, case, found.state, False)
