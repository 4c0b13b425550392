"""What is open in the studio, and its background jobs. No Qt."""
