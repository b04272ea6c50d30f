"""A user's questions, and the files that hold them."""
