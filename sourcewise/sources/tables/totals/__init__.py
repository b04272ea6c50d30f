"""Rows that sum other rows up, which are kept apart so that no query counts them twice.

1. `labels` says which rows sound like totals.
2. `finding` is the way in. It has `adding_up` judge the table and each of its series, by `sums` and `outlines`.
3. `named` gives a query the totals that it names.
"""
