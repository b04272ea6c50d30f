"""Tables as people save them. `importing` opens a file or a DataFrame (`frames`), and `importer` runs these stages:

1. `readers` picks one of the `files`, which gives a `grid` of cells for each sheet.
2. `layouts` finds the tables in a grid, with their headers and notes.
3. `columns` decides what each column holds, with `numbers` and `dates`.
4. `storage` writes the rows into SQLite, and `totals` finds those that sum others up.

The result is a `table_file`. `combining` makes one of several, and `attaching` adds them to a SQLite database. It keeps
its `doubts`, and `comparing` works a result out under each reading of them. `queries`, with `lineage`, fits a query to
the way in which tables are stored.
"""
