"""Starting and stopping the engine's process."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from sourcewise import __version__
from sourcewise.core.files import digest, file_digest
from sourcewise.core.home import home, home_file
from sourcewise.local.address import Place
from sourcewise.local.errors import UnavailableError, last_line

IDLE_SECONDS = 300
SECONDS_TO_STOP = 60
SECONDS_BETWEEN_LOOKS = 0.01
LOG_FILE = "engine.log"
_LIBRARIES = ("openvino", "openvino_genai", "xllamacpp")
# The engine outlives the command, so it gets what the system and its libraries read, and none of the user's keys.
_INHERITED = re.compile(
    r"PATH|HOME|LANG|TMPDIR|TEMP|TMP|SYSTEMROOT|WINDIR|USERPROFILE|(LOCAL)?APPDATA|PYTHON(HOME|UTF8|PYCACHEPREFIX)"
    r"|(LC|XDG|LD|DYLD|MALLOC|OMP|KMP|TBB|OPENBLAS|OV|ONEDNN|DNNL|GGML|CUDA|HIP|ROCR|HSA|VK)_(?!\w*(KEY|TOKEN))\w+"
)


@cache
def code_version() -> str:
    """Return what changes with the code that an engine would run if it were started now.

    It goes by content, since two installs of one release would otherwise replace each other's engine at every call.
    """
    modules = sorted(Path(__file__).parent.glob("*.py"))
    return digest([__version__, *map(file_digest, modules), *map(_installed_files, _LIBRARIES)])


def log_file(place: Place) -> Path:
    """Return the file for an engine's errors: in the home, unless that is read-only."""
    log = home_file(LOG_FILE)
    if os.access(log, os.W_OK):
        return log
    return place.folder / LOG_FILE


def start_engine(place: Place) -> subprocess.Popen[bytes]:
    """Start the engine, apart from this process's terminal, pipes and working folder."""
    environment = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    # It must run this very code, which may have been found in the working folder.
    folders = [folder for folder in sys.path if os.path.isabs(folder)]  # noqa: PTH117
    package_root = str(Path(__file__).absolute().parents[2])
    if package_root not in folders:
        folders.insert(0, package_root)
    environment["PYTHONPATH"] = os.pathsep.join(folders)
    arguments = [str(place.folder), str(home()), code_version(), str(IDLE_SECONDS)]
    try:
        with log_file(place).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sourcewise.local.daemon", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=place.folder.anchor,
                env=environment,
                start_new_session=True,
                creationflags=_detaching_flags(),
            )
    except OSError as error:
        raise UnavailableError(f"The embedded engine could not be started: {error}.") from None
    threading.Thread(target=process.wait, daemon=True).start()  # or it would end as a zombie
    return process


def failure_to_start(place: Place) -> UnavailableError:
    """Return the error for an engine that ended before it listened."""
    log = log_file(place)
    cause = last_line(log.read_text(encoding="utf-8", errors="replace"))
    return UnavailableError(f"The embedded engine could not be started ({cause}). See {log}.")


def stop_engine(place: Place | None = None) -> bool:
    """End this home's engine at once, and wait until its memory is free. Return whether one was running."""
    place = place or Place.of(home())
    pid = place.pid()
    if pid is None or place.clear_if_vacant():
        return False
    if _is_the_engine(pid, place):
        # It has nothing to save, and may be in a long step or frozen.
        with suppress(ProcessLookupError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    else:
        place.withdraw()
    deadline = time.monotonic() + SECONDS_TO_STOP
    while not place.clear_if_vacant() and place.pid() == pid:
        if time.monotonic() > deadline:
            raise UnavailableError("The embedded engine does not end. End `sourcewise.local.daemon` yourself.")
        time.sleep(SECONDS_BETWEEN_LOOKS)
    return True


def _is_the_engine(pid: int, place: Place) -> bool:
    """Whether this id is the engine's here too. One that was started in a sandbox or a container has its id there."""
    if sys.platform != "linux":
        return True
    try:
        return os.fsencode(place.folder) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return False


def _installed_files(library: str) -> list[str]:
    """Return a line for each of a library's files, with its hash."""
    lines = []
    for distribution in distributions(name=library):
        lines += (distribution.read_text("RECORD") or distribution.version).splitlines()
    # Scripts, bytecode and the installer's notes differ from one install to another.
    return sorted({line for line in lines if not re.match(r"\.\./|.*(\.pyc,|\.dist-info/)", line)})


def _detaching_flags() -> int:
    if sys.platform == "win32":
        return subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return 0
