"""From YAML files to a checked, typed spec."""
