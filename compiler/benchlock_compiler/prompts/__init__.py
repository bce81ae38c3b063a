"""From an item to what a model is asked."""
