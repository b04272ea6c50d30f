"""Ten questions on one story: this checkout against release 0.1, each with its own default model, in one run.

Usage: python scripts/release.py DATA_FOLDER
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
RELEASE_0_1 = "cc92a4041705f1b66d3be3215a6c546207947cda"
RELEASE_0_2 = "760e0c82434b13912b8a52a902c709d54916902c"


@contextmanager
def released_tree(commit: str) -> Iterator[Path]:
    """Yield a temporary folder that holds the project as it was at a commit."""
    with TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


def seconds(name: str, tree: Path, story: Path) -> float:
    """Return the whole command's time, start-up included. The model is downloaded and converted beforehand."""
    with TemporaryDirectory() as home:

        def python(*arguments: str) -> str:
            environment = {**os.environ, "SOURCEWISE_HOME": home, "SOURCEWISE_MODEL": ""}
            command = [sys.executable, *arguments]
            return subprocess.run(
                command, cwd=tree, env=environment, check=True, stdout=subprocess.PIPE, text=True
            ).stdout

        python("-c", "import sourcewise; sourcewise.connect().engine.backend.weights")
        started = time.monotonic()
        run = json.loads(python("-m", "sourcewise", "eval", f"quality:{story}", "--no-track", "--no-cache", "--json"))
        taken = time.monotonic() - started
    print(
        f"{name}, {run['parameters']['model']}: {run['score']:.0%} right in {taken:.0f} s; {run['usage']}", flush=True
    )
    return taken


if __name__ == "__main__":
    story = Path(sys.argv[1]).resolve() / "quality" / "breakaway.jsonl"
    with released_tree(RELEASE_0_1) as released:
        now = seconds("This checkout", ROOT, story)
        before = seconds("Release 0.1", released, story)
    print(f"This checkout takes {now / before:.2f} of the release's time")
