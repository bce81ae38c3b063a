"""Scored runs as a page, as tables and as the files that `dvc plots` draws."""
