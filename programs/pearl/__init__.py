"""PEARL, and the plans that it shares with `mixed`."""
