"""Finding the tables in a grid. `finding` is the way in, and gives a `layout` for each.

1. `side_by_side` and `stacked` divide the grid into `blocks`. `next_header` and `notes` say where one ends.
2. `headers` finds a block's `head`: its `titles`, its `column_names` and the `descriptions` under them.
3. `laying_out` makes the layout, with its `footnotes`. `sections` and `table_names` finish it.

They all judge by what `cells` look like.
"""
