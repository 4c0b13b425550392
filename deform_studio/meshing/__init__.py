"""Any shape to a solid of tetrahedra."""

from deform_studio.meshing.solids import tetrahedralize

__all__ = ["tetrahedralize"]
