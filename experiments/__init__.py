"""Question sets, evaluation, comparison and tracking."""
