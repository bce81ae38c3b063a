"""Local models through transformers. Only `engine` and `checkpoint` may be imported without torch."""
