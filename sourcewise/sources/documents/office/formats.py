"""The office formats that are read."""

FORMATS = {
    **dict.fromkeys((".docx", ".docm", ".dotx"), ("docx", "a Word file")),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx"), ("pptx", "a presentation")),
    ".odt": ("odt", "an OpenDocument text"),
    ".odp": ("odp", "a presentation"),
    ".epub": ("epub", "an e-book"),
}
"""By a file's suffix: the format that it is converted as, and what to call it."""
