"""Errors, progress, cancellation, child processes and atomic writes."""
