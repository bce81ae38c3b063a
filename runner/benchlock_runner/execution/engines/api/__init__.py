"""Models behind an HTTP API, through each provider's own SDK."""
