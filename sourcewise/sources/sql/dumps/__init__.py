"""SQL dumps as databases. `opening` is the way in, and runs a SQLite dump as it is.

A MySQL or PostgreSQL dump is never run: `statements` splits its text, `columns` translates its types, and `loading`
writes its tables and rows into SQLite.
"""
