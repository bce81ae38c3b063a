"""From a source's rows to a scenario's items."""
