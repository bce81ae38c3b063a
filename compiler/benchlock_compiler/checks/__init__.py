"""What makes a benchmark invalid, found before a model runs."""
