"""What is frozen for scoring alone."""
