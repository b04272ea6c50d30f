"""Tables as people save them: finding the table in a file, typing its columns, and importing it."""
