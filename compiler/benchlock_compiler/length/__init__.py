"""Length control: filling each prompt to a budget of tokens, or to a count of pieces."""
