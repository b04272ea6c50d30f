"""The command line. Commands only parse and print, and import the library late so that `--help` is quick."""
