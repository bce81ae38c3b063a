"""Generators of recall tasks. They make the facts; a spec words them and sets their length."""
