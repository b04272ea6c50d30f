"""Reading, storing and looking up sources. Nothing here calls a model.

`opening` is the way in. It unpacks a gzip file (`compressed`), walks a folder (`folders`), asks `kinds` what each file
is, and hands it to one of four packages: `documents`, `tables`, `sql` or `graph`. `formats` refuses what none can read.

The readers share `options`, `encoding`, `delimited`, `json_records` and `archives`. `imports` keeps what they have
read, so that a file is read once.
"""
