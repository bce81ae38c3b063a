"""Spec to frozen benchmark. Internal: import `benchlock` instead."""
