"""Anything that answers SQL: its schema, a guarded connection, and checking queries against it.

- Opening: `databases` opens `sqlite` (with `snapshots`), `duckdb_files` (with `duckdb_engine`) or one of the `servers`;
  `dumps` loads a dump. Each gives a `tabular` handle with a `schema`, made from its `catalogue`, and a `guard`.
  Embedded databases run in `workers`.
- Showing it to a model: `focus`, `linearise`, `profiles` and `values`; `secrets` says what to keep back.
- A model's query: `parsing` takes it out of the reply, `repair` mends one that fails, `traps` runs it, and `checks`
  (with `fan_out`) says what is amiss in its result.
"""
