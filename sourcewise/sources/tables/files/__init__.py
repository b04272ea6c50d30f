"""A file's cells as grids: `text` (delimited text and JSON), `parquet` and `workbook`.

A workbook's values come from calamine, within the limits of `workbook_checks`. Its `sheet_details`, such as merged
cells and number formats, come from `xlsx`, `xls` or `ods`, with `code_formats` and `currency_formats`.
"""
