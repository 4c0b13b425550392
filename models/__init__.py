"""Shipped weights, each with its training config and model card."""
