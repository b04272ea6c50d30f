"""An answer for people: as a table, a picture, a workbook or a report."""
