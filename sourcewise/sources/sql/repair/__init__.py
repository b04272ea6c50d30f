"""Mending a query that does not run, from what the schema says."""
