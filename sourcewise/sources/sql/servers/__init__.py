"""Guarded reading of database servers.

`addresses` reads a URL. `base` has what all servers share, and `postgres` and `mysql` (with `mysql_options`) the rest.
"""
