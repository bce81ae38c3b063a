"""What changed between two frozen benchmarks, and why."""
