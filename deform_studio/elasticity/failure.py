"""Failure criteria: von Mises for yielding, and Rankine's principal stresses for the rest."""

from enum import StrEnum

import numpy as np

from deform_studio.elasticity import tensors
from deform_studio.elasticity.materials import Material

# Reported where there is next to no stress, so that fields and JSON stay finite.
HIGHEST_FACTOR = 1e6


class Mode(StrEnum):
    """A way to fail."""

    YIELDING = "yielding"
    CRACKING = "cracking"
    CRUSHING = "crushing"
    DELAMINATION = "layers parting"
    INFILL = "infill giving way"
    BUCKLING = "buckling"
    COLLAPSE = "collapse"
    SLIDING = "sliding"
    TIPPING = "tipping"


def strengths(material: Material) -> dict[Mode, float]:
    """The stress at which the material fails in each way that it can."""
    # Where it is not known, a brittle material is at least as strong pushed as pulled.
    assumed = material.tensile_strength if material.brittle else None
    known = {
        Mode.YIELDING: material.yield_strength,
        Mode.CRACKING: material.tensile_strength,
        Mode.CRUSHING: material.compressive_strength or assumed,
        Mode.DELAMINATION: material.layer_strength,
    }
    return {mode: strength for mode, strength in known.items() if strength}


def equivalent_stress(
    stress: np.ndarray, mode: Mode, build_direction: np.ndarray | None = None
) -> np.ndarray:
    """The measure (...) of tensors (6, ...) that is held against that mode's strength.

    Without a `build_direction`, a print's layers are taken to lie across the largest tension.
    """
    if mode == Mode.YIELDING:
        return tensors.von_mises(stress)
    largest, _, smallest = tensors.principal(stress)
    if mode == Mode.INFILL:  # unlike a solid, a foam also gives way under pressure from all sides
        return np.max([tensors.von_mises(stress), largest, -smallest], axis=0)
    if mode == Mode.DELAMINATION and build_direction is not None:
        # The principal stress of what acts on a layer: it is as weak in shear as in tension.
        traction = tensors.as_matrices(stress) @ build_direction
        pull = traction @ build_direction
        parting = pull / 2 + np.sqrt(np.vecdot(traction, traction) - 0.75 * pull**2)
        largest = np.minimum(largest, parting)
    return np.maximum(-smallest if mode == Mode.CRUSHING else largest, 0)


def safety_factors(stress: np.ndarray, material: Material) -> np.ndarray | None:
    """Strength over stress in the worst mode, or None for a material without a strength."""
    used = [equivalent_stress(stress, mode) / limit for mode, limit in strengths(material).items()]
    return 1 / np.maximum(np.max(used, axis=0), 1 / HIGHEST_FACTOR) if used else None
