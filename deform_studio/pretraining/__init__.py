"""The physics-driven encoder."""
