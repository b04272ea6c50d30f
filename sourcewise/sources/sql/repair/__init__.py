"""Mending a query that does not run, from what the schema says.

`mending` is the way in. It corrects names, and calls on `joins`, `aggregates` and `literals` for the rest.
"""
