"""The By example workspace."""
