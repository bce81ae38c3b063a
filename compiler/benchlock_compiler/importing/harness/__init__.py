"""lm-evaluation-harness's task YAML, as its release 0.4.13 reads it. The harness itself is never imported."""
