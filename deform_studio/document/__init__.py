"""What is open: state, undo, saving and background jobs. No Qt."""
