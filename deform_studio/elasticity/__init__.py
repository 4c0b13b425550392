"""Linear elasticity: materials, supports, loads, solver and results."""
