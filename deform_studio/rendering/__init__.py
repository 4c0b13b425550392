"""PyVista scenes, for the window and for figures. No Qt."""
