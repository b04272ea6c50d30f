"""Each command imports only the slow libraries that it needs. Speed itself is in scripts/interfaces.py."""

import subprocess
import sys

import pytest
from scripted import by_field

SLOW_TO_IMPORT = {
    *("alembic", "anyio", "datasets", "docling", "dspy", "dspy.teleprompt", "duckdb", "fastapi", "gepa"),
    *("huggingface_hub", "jinja2", "litellm", "matplotlib", "mlflow", "numpy", "onnx", "onnxruntime", "openai"),
    *("openvino", "pandas", "pyarrow", "pydantic", "pypdfium2", "rapidfuzz", "rich", "scipy", "sklearn"),
    *("sqlalchemy", "sqlglot", "sqlite_utils", "tokenizers", "torch", "xllamacpp"),
    *("sourcewise.experiments", "sourcewise.optimizers", "sourcewise.serving"),
    *("sourcewise.sources.documents.mail", "sourcewise.sources.documents.pdf"),
}
PROGRAM = """
import atexit, sys
atexit.register(lambda: print("Imported:", *sys.modules))
from sourcewise.cli.main import main
main()
"""


@pytest.fixture
def sources(write, shop, films):
    table = write("towns.csv", "town,people\nLima,10\nOslo,1\n")
    document = write("notes.txt", "Michael Mann directed Heat. It came out in 1995.")
    return {"table": table, "database": shop, "document": document, "graph": films}


def run(*arguments):
    """Return what a command prints, and the slow modules that it has imported."""
    done = subprocess.run([sys.executable, "-c", PROGRAM, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    printed, _, modules = done.stdout.partition("Imported:")
    return printed, SLOW_TO_IMPORT.intersection(modules.split())


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["ask", "--help"]])
def test_help_imports_no_slow_library(arguments):
    printed, imported = run(*arguments)
    assert "sourcewise" in printed
    assert imported == set()


def test_inspect_imports_no_library_for_models_or_queries(sources):
    printed, imported = run("inspect", *sources.values())
    assert all(f"a {kind}" in printed for kind in ("document", "graph", "table", "database"))
    assert imported == {"pydantic"}


@pytest.mark.parametrize(
    ("kind", "reply", "answer"),
    [
        ("table", "SELECT town FROM towns WHERE people = 10", "Lima"),
        ("database", "SELECT name FROM customers WHERE country = 'Peru'", "Ben"),
        ("document", "Michael Mann", "Michael Mann"),
        ("graph", "", "Michael Mann"),
    ],
)
def test_ask_imports_only_what_every_question_needs(server, sources, kind, reply, answer):
    server.script = by_field(text=reply, answer=reply)
    printed, imported = run("ask", sources[kind], "-q", "Who directed Heat?", *server.flags)
    assert printed.startswith(answer)
    assert imported == {"dspy", "pydantic", "sqlglot"}


def test_extract_imports_no_more_than_ask(server, sources):
    server.script = lambda call: {"director": "Michael Mann"}
    printed, imported = run("extract", sources["document"], "--field", "director=who directed", *server.flags)
    assert "Michael Mann" in printed
    assert imported == {"dspy", "pydantic", "sqlglot"}
