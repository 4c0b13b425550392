"""Shapes, and what can be done to them with NumPy and SciPy alone."""
