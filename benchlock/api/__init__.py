"""The commands as functions. Their public names are those that `benchlock` itself exports."""
