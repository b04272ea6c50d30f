"""English wordings that tell code to do the work itself."""

import re

COUNT = re.compile(r"\bhow many\b|(?:^|\b(?:the|total) )number of\b|^count\b", re.IGNORECASE)
ARITHMETIC = re.compile(
    r"\b(how (many|much|long|often)|number of|count|sum|total|altogether|combined|add up|average|mean|median|difference"
    r"|percent(age)?|ratio|most|least|fewest|max(imum)?|min(imum)?|(high|low|larg|small|bigg|great|long|short|cheap)est"
    r"|(more|less|fewer|greater|higher|lower) than)\b",
    re.IGNORECASE,
)
