"""Turning stored responses into scores. Nothing here runs the evaluated model."""
