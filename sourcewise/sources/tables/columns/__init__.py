"""Deciding what each column holds.

1. `profiles` notes what a column's cells look like, such as `quantities` with a unit.
2. `inference` chooses one of the `cell_formats` for it, and notes a doubt where another would be fair too.
3. Once the rows are stored, `months` unifies spellings, and `blanks` finds labels that are written only once.

`ordering` sorts text that is made of numbers.
"""
