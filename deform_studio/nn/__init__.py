"""Torch pieces that both models use."""
