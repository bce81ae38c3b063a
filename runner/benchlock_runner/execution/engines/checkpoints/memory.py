"""Telling that a device has run out of memory."""


def is_out_of_memory(error: Exception) -> bool:
    """Only CUDA has a class of error for it."""
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "allocate memory" in str(error)
