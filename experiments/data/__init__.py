"""Question sets: loading, splits and leaks."""
