"""An answer as a table: in a file, or as a picture."""
