"""DeformPIC: changing a shape as one example pair shows."""
