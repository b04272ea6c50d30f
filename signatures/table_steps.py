"""What the stage that writes SQL is told of steps' outputs, besides their columns."""

NAMES_ARE_MATCHED = "Each name is now written the same in all tables, so compare names with =."
A_RESPELLED_NAME = "{written!r} is written {shortest!r}."

A_FIGURE_AND_ITS_PASSAGE = '{field} = {value} from "{passage}"'
OTHER_WORDINGS = "{field} has {count} other wordings"
BEHIND_THE_FIGURES = (
    "Some figures, and the passages that they were read from: {passages}. "
    "If a passage sets a condition that bears on the answer, and that the tables do not allow for, say so in the "
    "caveat. If a table could be fetched again so that it does, write no query, and say what that table should hold."
)
