"""The judges that scoring is handed: engines, and models of entailment."""
