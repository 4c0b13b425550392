"""Supports and loads that are worked out from the solid: by a preset or from a revision."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from deform_studio.document.simulate.simulation import NOWHERE, Condition, Simulation
from deform_studio.elasticity import find_holes, screwed_on
from deform_studio.elasticity.quantities import format_number
from deform_studio.elasticity.ready import READY, Setup, setup
from deform_studio.elasticity.revisions import carry_over
from deform_studio.geometry.shapes import Solid
from deform_studio.geometry.units import LENGTH_UNITS
from deform_studio.rendering.study.names import title_of
from deform_studio.runtime.errors import InputError

# An area that moves by less than this fraction of the part's size is not remarked on.
_NOTABLE_SHIFT = 0.02


def shelf(solid: Solid) -> Setup:
    """The sample bracket on its wall, with 2 kg hung from its third hole."""
    return screwed_on(solid, "2 kg", at=find_holes(solid)[-1].wall, unit="mm")


def with_preset(state: Simulation, solid: Solid) -> Simulation:
    if state.preset in READY:
        material, load = state.made_of, state.typed_load
        made = setup(
            state.preset, solid, unit=state.unit, material=material, up=state.up, load=load
        )
    else:
        made = shelf(solid)
    return replace(
        state, conditions=(*made.supports, *made.loads), predecessor=None, notes=tuple(made.notes)
    )


def with_takeover(state: Simulation, solid: Solid, old_solid: Solid, name: str) -> Simulation:
    """With the predecessor's supports and loads. Those that no longer fit wait to be placed.

    A ready study is set up afresh, so that its load hangs from the new revision's worst spot.
    """
    earlier = state.predecessor
    assert earlier and earlier.conditions is not None
    if state.preset in READY and not state.other_cases:
        with suppress(InputError):  # As when its holes have gone, which the notes below will say.
            made = with_preset(state, solid)
            told = () if state.is_proposal else (f"Set up as {name} was.",)
            return replace(made, notes=(*told, *made.notes))
    scale = LENGTH_UNITS[earlier.unit] / LENGTH_UNITS[state.unit]
    notes = [f"Took over the study of {name}."]

    def carried(conditions: tuple[Condition, ...]) -> Any:
        kept = []
        for one in carry_over(conditions, old_solid, solid, scale):
            original: Any = one.original
            kept.append(one.match or replace(original, region=NOWHERE))
            if one.match is None:
                notes.append(f"{title_of(original)} no longer fits: place it again.")
            elif one.shift > _NOTABLE_SHIFT * solid.diagonal:
                shift = f"{format_number(one.shift, 2)} {state.unit}"
                notes.append(f"{title_of(original)} moved by {shift} with its face.")
        return tuple(kept)

    conditions, cases = carried(earlier.conditions), tuple(map(carried, earlier.other_cases))
    return replace(
        state,
        conditions=conditions,
        other_cases=cases,
        preset="",
        predecessor=None,
        notes=tuple(dict.fromkeys(notes)),
    )
