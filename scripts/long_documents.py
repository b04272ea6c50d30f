"""How ReadAgent's calls and time grow with a document's length, on the tests' scripted model and an 8,192-token window.

Usage: python scripts/long_documents.py
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sourcewise

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from scripted import ScriptedServer
from stories import FACT, QUESTION, careful_reader, story

SIZES = (1000, 100_000, 1_000_000)  # the first only warms up


def main(folder: Path) -> None:
    """Ask twice of a story of each size, and print the calls and the time."""
    server = ScriptedServer()
    server.script = careful_reader
    model = sourcewise.connect("scripted", base_url=server.url, context_window=8192, cache=False)
    for words in SIZES:
        path = folder / f"{words}.md"
        path.write_text(story(words, seed=words, fact_at=0.7))
        for asked in ("first", "second"):
            started = time.monotonic()
            answer = sourcewise.ask(path, QUESTION, program="readagent", model=model)
            seconds = time.monotonic() - started
            found = answer.evidence[0].text == FACT
            print(f"{words:,} words, {asked} question: {answer.usage.calls:,} calls, {seconds:.1f} s, found: {found}")


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["SOURCEWISE_HOME"] = home
        main(Path(home))
