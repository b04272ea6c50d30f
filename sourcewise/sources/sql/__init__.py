"""Anything that answers SQL: its schema, a guarded connection, and mending queries against it."""
