"""What a person waits for with the default model, each time beside its baseline in one run. Start-up is included.

Usage: python scripts/release.py DATA_FOLDER [second-ask|second-ask-ollama|first-reading|spider]...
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

from ollama_server import SECONDS_FOR_A_REPLY, on_ollama

from sourcewise.lm.backends.probes import LOCAL_WINDOW

ROOT = Path(__file__).parents[1]
RELEASE_0_2 = "760e0c82434b13912b8a52a902c709d54916902c"
TOKENIZERS_OF_0_2 = "tokenizers==1.0.1"
BOOK = "narrativeqa/tmp/0ae0524cd381087ff94afe5d3fcd807f1708e488.content"
FRONT_MATTER_WORDS = 300
STORY_WORDS = 5000
QUESTIONS = ("What is the painter's name?", "In which city does he live?")
SPIDER_QUESTIONS = 240


@contextmanager
def released_tree(commit: str) -> Iterator[Path]:
    """Yield a temporary folder that holds the project as it was at a commit."""
    with TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        yield Path(folder)


@contextmanager
def release_with_its_engine() -> Iterator[Path]:
    """Yield release 0.2, with the one package of which its embedded model needs another version."""
    with released_tree(RELEASE_0_2) as tree:
        install = ["pip", "install", "--quiet", "--no-deps", "--target", str(tree), TOKENIZERS_OF_0_2]
        subprocess.run([sys.executable, "-m", *install], check=True)
        yield tree


def seconds(name: str, tree: Path, *commands: list[str]) -> list[float]:
    """Run commands in turn in one new home, and return the time that each took."""
    times = []
    with TemporaryDirectory() as home:
        environment = {**os.environ, "SOURCEWISE_HOME": home, "SOURCEWISE_MODEL": ""}
        for arguments in commands:
            started = time.monotonic()
            command = [sys.executable, "-m", "sourcewise", *arguments, "--json"]
            printed = subprocess.run(command, cwd=tree, env=environment, check=False, stdout=subprocess.PIPE).stdout
            times.append(time.monotonic() - started)
            result = json.loads(printed)
            print(
                f"{name}: {times[-1]:.1f} s; {result.get('score', result.get('answer'))}; {result['usage']}", flush=True
            )
    return times


@contextmanager
def story(data: Path) -> Iterator[str]:
    """Yield the path of a file with the opening of a book."""
    text = (data / BOOK).read_text(encoding="utf-8").split(maxsplit=FRONT_MATTER_WORDS)[-1]
    with TemporaryDirectory() as folder:
        path = Path(folder, "story.txt")
        path.write_text(text.removesuffix(text.split(maxsplit=STORY_WORDS)[-1]), encoding="utf-8")
        yield str(path)


def second_ask(data: Path, *flags: str) -> None:
    """Ask two questions about one story, a command each."""
    with story(data) as path:
        first, second = seconds("ask", ROOT, *(["ask", path, "-q", question, *flags] for question in QUESTIONS))
    print(f"The second command takes {second / first:.3f} of the first's time")


def second_ask_on_ollama(data: Path) -> None:
    """Do the same through Ollama."""
    with on_ollama() as model:
        limits = ["--context-window", str(LOCAL_WINDOW), "--timeout", str(SECONDS_FOR_A_REPLY)]
        second_ask(data, "--model", model.model, *limits)


def beside_the_release(command: list[str], *new_flags: str) -> None:
    """Run one command in this checkout and in release 0.2."""
    (now,) = seconds("This checkout", ROOT, [*command, *new_flags])
    with release_with_its_engine() as released:
        (before,) = seconds("Release 0.2", released, command)
    print(f"This checkout takes {now / before:.2f} of the release's time")


def first_reading(data: Path) -> None:
    """Have ReadAgent make the story's memory, and answer from its gists alone."""
    with story(data) as path:
        beside_the_release(["ask", path, "-q", QUESTIONS[0], "--program", "readagent", "--set", "look_up=off"])


def spider(data: Path) -> None:
    """Score a sample of Spider, at one call a question."""
    sample = [f"spider:{data / 'spider'}", "--limit", str(SPIDER_QUESTIONS)]
    beside_the_release(["eval", *sample, "--program", "structgpt", "--no-track"], "--set", "samples=0")


if __name__ == "__main__":
    parts = {
        "second-ask": second_ask,
        "second-ask-ollama": second_ask_on_ollama,
        "first-reading": first_reading,
        "spider": spider,
    }
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]).resolve())
