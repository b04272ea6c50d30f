"""Questions: their files and splits, leaks between those, a user's feedback, and drawing them from a source."""
