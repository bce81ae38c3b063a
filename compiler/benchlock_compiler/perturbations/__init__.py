"""Variants of an item that a model should answer as well as the item itself."""
