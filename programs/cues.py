"""English wordings that tell code how to go about a question."""

import re

COUNT = re.compile(r"\bhow many\b|(?:^|\b(?:the|total) )number of\b|^count\b", re.IGNORECASE)
ARITHMETIC = re.compile(
    r"\b(how (many|much|long|often)|number of|count|sum|total|altogether|combined|add up|average|mean|median|difference"
    r"|percent(age)?|ratio|most|least|fewest|max(imum)?|min(imum)?|(high|low|larg|small|bigg|great|long|short|cheap)est"
    r"|(more|less|fewer|greater|higher|lower) than)\b",
    re.IGNORECASE,
)
WHOLE_TEXT = re.compile(
    r"^\W*(summari[sz]e|outline|sum up|recap)( (the|this|it)( (whole|entire|\w+))?( \w+)?)?\W*$"
    r"|\boverall\b(\W*$|,| (tone|mood|message|argument|conclusion|impression|purpose|story|plot|summary)\b)"
    r"|\b(throughout|as a whole|overview|synopsis|moral|themes?|main (idea|point|argument|topic|finding)s?"
    r"|(whole|entire) (text|document|book|story|report|paper|meeting|article)"
    r"|(summary|plot) of (the|this) (text|document|book|story|report|paper|meeting|article))\b"
    r"|\b(is|are) (this|it|(the|this|these) \w+) about\W*$",
    re.IGNORECASE,
)
