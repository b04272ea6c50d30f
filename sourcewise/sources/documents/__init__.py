"""Documents: reading them as text, dividing and searching that text, and checking what is said of it.

1. `reading` picks a reader: `plain`, `html` (with `html_hidden`), or one of the packages `pdf`, `office` and `mail`.
   `formulas` and `list_numbers` write what several formats have.
2. The result is a `document`: its text, its pages and its `outline` of headings.
3. `splitting` divides the text, `search` ranks its passages, and `origins` says where each is from.
4. `support` finds the sentences that bear an answer out.
"""
