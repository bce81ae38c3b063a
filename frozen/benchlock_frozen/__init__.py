"""The stored formats, their hashes, and the metric catalogue. Internal: import `benchlock` instead."""
