"""The `studio` network: it moves and adds points, on clouds of any size."""
