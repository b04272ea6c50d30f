"""An experiment file: its spec, runner and report."""
