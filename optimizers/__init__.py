"""Compiling programs: stage labels, DSPy's optimizers, and the saved program."""
