"""English wordings that tell code to do the work itself."""

import re

COUNT = re.compile(r"\bhow many\b|(?:^|\b(?:the|total) )number of\b|^count\b", re.IGNORECASE)
