"""Generated text, and a scripted reader of it."""

import random
import re

from scripted import first_option

FACT = "The lighthouse keeper hid the zircon under the ninth stair."
QUESTION = "Where is the zircon hidden?"
_WORDS = re.findall(r"\w+", "river stone cloud field horse bread night road wind fire house tree rain boat hill")


def story(words, seed=0, fact_at=None):
    """Return paragraphs of 50 words. `fact_at` is how far through them `FACT` stands, from 0 to 1."""
    chance = random.Random(seed)
    paragraphs = []
    for _ in range(words // 50):
        sentences = [" ".join(chance.choices(_WORDS, k=10)).capitalize() + "." for _ in range(5)]
        paragraphs.append(" ".join(sentences))
    if fact_at is not None:
        paragraphs.insert(int(len(paragraphs) * fact_at), FACT)
    return "\n\n".join(paragraphs) + "\n"


def is_gisting(call):
    """Tell whether the call asks for a gist."""
    return "Most words:" in call.question


def is_reading(call):
    """Tell whether the call goes into making a memory."""
    return is_gisting(call) or call.field in ("pause", "starts")


def careful_reader(call):
    """Reply as a reader whose gists mention the zircon but not its place, so that a page must be opened."""
    if is_gisting(call):
        return "A zircon is hidden." if "zircon" in call.system else " ".join(call.system.split()[:40])
    if call.field in ("pages", "page"):
        tagged = re.findall(r"<(pages? [\d-]+)>\n([^<]*)", call.system)
        wanted = [name for name, text in tagged if "zircon" in text and name in call.options][:1] or call.options[-1:]
        return wanted if call.field == "pages" else wanted[0]
    if call.field:
        return first_option(call)
    return "under the ninth stair" if FACT in call.system else "not found"
