"""One plan over several kinds of source."""
