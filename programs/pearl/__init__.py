"""PEARL, and the plans that it shares with `mixed`. Start with program.py."""
