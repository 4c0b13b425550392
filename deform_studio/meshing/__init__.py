"""Any shape to a solid of tetrahedra."""
