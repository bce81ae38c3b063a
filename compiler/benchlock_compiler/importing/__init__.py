"""Other tools' task files, rewritten as specs."""
