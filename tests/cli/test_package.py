import re
import subprocess
import sys
import tomllib

from conftest import ROOT

import sourcewise


def test_every_package_folder_is_in_the_wheel():
    listed = set(tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"])
    folders = [ROOT / name for name in ("sourcewise", "cli", "experiments", "optimizers", "programs", "signatures")]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts) for folder in folders for path in folder.rglob("__init__.py")
    }
    assert listed == {name if name.startswith("sourcewise") else f"sourcewise.{name}" for name in found}


def test_constraints_pin_versions_and_hold_no_address():
    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)


def test_every_export_resolves():
    assert all(callable(getattr(sourcewise, name)) for name in sourcewise.__all__)


def test_the_telemetry_of_onnx_runtime_is_off():
    code = "import os, sourcewise; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT, env={})
    assert done.stdout == "1\n"


def test_a_whole_run_contacts_only_the_named_server(server, questions):
    code = """
import sys
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and print("HOST", args[0]))
sys.addaudithook(lambda event, args: event == "socket.connect" and print("HOST", args[1][0]))
from sourcewise.cli.main import main
main()
"""
    command = [sys.executable, "-c", code, "eval", str(questions), *server.flags]
    # MLflow keeps quiet by itself under CI and pytest, so the child must not look like either.
    environment = {"SOURCEWISE_HOME": str(questions.parent / "home"), "HOME": str(questions.parent)}
    out = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
    assert set(re.findall(r"HOST (\S+?)(?=HOST|\s)", out)) == {"127.0.0.1"}
