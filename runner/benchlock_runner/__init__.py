"""Frozen benchmark to responses, and responses to scores. Internal: import `benchlock` instead."""
