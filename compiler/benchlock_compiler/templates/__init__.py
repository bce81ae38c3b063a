"""Sandboxed Jinja that refuses to print a mistake."""
