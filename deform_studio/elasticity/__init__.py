"""Linear elasticity: materials, regions, supports, loads, assembly, the solver and results."""

from deform_studio.elasticity.conditions import (
    Displacement,
    Fixed,
    Force,
    Gravity,
    Load,
    Pressure,
    Sliding,
    Support,
    from_plain,
    to_plain,
)
from deform_studio.elasticity.linear import LinearElements
from deform_studio.elasticity.materials import Material, material_table, save_material
from deform_studio.elasticity.proposal import propose
from deform_studio.elasticity.regions import Box, Brush, Nodes, Patch, Region, Side, Union, Without
from deform_studio.elasticity.result import Result
from deform_studio.elasticity.study import Study

__all__ = [
    "Box",
    "Brush",
    "Displacement",
    "Fixed",
    "Force",
    "Gravity",
    "LinearElements",
    "Load",
    "Material",
    "Nodes",
    "Patch",
    "Pressure",
    "Region",
    "Result",
    "Side",
    "Sliding",
    "Study",
    "Support",
    "Union",
    "Without",
    "from_plain",
    "material_table",
    "propose",
    "save_material",
    "to_plain",
]
