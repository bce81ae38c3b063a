"""A benchmark repository: its first files, DVC pipeline, lock file and prompt snapshots."""
