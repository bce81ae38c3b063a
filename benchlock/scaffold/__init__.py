"""`init`: a new benchmark repository."""
