"""Reading, storing and looking up sources. Nothing here calls a model."""
