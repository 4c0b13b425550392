"""Scenes for the window and for figures. No Qt."""
