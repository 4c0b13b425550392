"""Reading and writing shapes, one module a format family."""
