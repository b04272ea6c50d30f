"""PDF files and pictures of pages, as text in reading order. `reading` is the way in.

1. `page` gathers a page's `words`, with its `annotations` and `drawings`. A scanned page goes by `scans` to `ocr`.
2. `phrases` joins the words into `runs`, and `directions` orders right-to-left text.
3. `margins` sets running headers and page numbers aside.
4. `layout` divides the page into `blocks`, such as columns of text, which `bands` tells from the halves of a table.
5. `tables` finds a block's tables, with their `columns` and `rows`.

`doubts` lists the reasons why a page may not have been read as it is printed.
"""
