"""Where a home's engine is found: in a folder that only this user can enter.

That folder is outside the home, whose path may be too long for a socket, and whose disk other machines may share.
"""

import os
import secrets
import socket
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pydantic
from filelock import FileLock, Timeout

from sourcewise.core.files import digest, replacing
from sourcewise.core.home import GROUP_AND_OTHERS, PRIVATE_FOLDER
from sourcewise.local.errors import UnavailableError

KEY_LENGTH = 32
LOOPBACK = "127.0.0.1"
HAS_UNIX_SOCKETS = sys.platform != "win32"
_SHARED_TEMPORARY_FOLDER = Path("/tmp")


class Address(pydantic.BaseModel):
    """What an engine announces. Every release reads this, to replace another's engine."""

    version: str
    key: str
    """A request must begin with this, since any user can reach a port."""
    port: int | None
    """Only where there are no Unix sockets."""


class Place:
    """The files by which one engine is found. It holds `running` for as long as it lives, however it ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._address = folder / "address.json"
        self._socket = folder / "socket"
        self._pid = folder / "pid"

    @classmethod
    def of(cls, home: Path) -> "Place":
        """Return the place of a home's engine."""
        return cls(engines_folder() / digest(str(home.resolve()))[:12])

    @property
    def starting(self) -> FileLock:
        """The lock of the one command that may start the engine."""
        return FileLock(self.folder / "starting.lock")

    @property
    def running(self) -> FileLock:
        """The engine's own lock."""
        return FileLock(self.folder / "running.lock")

    @property
    def is_announced(self) -> bool:
        """Whether commands can find an engine here."""
        return self._address.exists() and (self._socket.exists() or not HAS_UNIX_SOCKETS)

    def address(self) -> Address | None:
        """Return what the last engine announced. That may have ended since."""
        try:
            return Address.model_validate_json(self._address.read_bytes())
        except (OSError, ValueError):
            return None

    def pid(self) -> int | None:
        """Return the id of the last engine's process."""
        try:
            return int(self._pid.read_bytes())
        except (OSError, ValueError):
            return None

    def listen(self, version: str) -> tuple[socket.socket, Address]:
        """Return a listening socket, and announce it. The caller holds `running`."""
        self.clear()
        self._pid.write_text(str(os.getpid()), encoding="utf-8")
        port = None
        if HAS_UNIX_SOCKETS:
            listener = socket.create_server(str(self._socket), family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
        else:
            listener = socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN)
            port = listener.getsockname()[1]
        address = Address(version=version, key=secrets.token_hex(KEY_LENGTH // 2), port=port)
        with replacing(self._address) as scratch:
            scratch.write_text(address.model_dump_json(), encoding="utf-8")
        return listener, address

    def connect(self, address: Address, timeout: float) -> socket.socket | None:
        """Return a connection to the engine, or None if it does not listen."""
        if address.port and self.clear_if_vacant():
            return None  # the port may be someone else's by now
        connection = socket.socket(socket.AF_INET if address.port else socket.AF_UNIX)
        connection.settimeout(timeout)
        try:
            connection.connect((LOOPBACK, address.port) if address.port else str(self._socket))
        except OSError:
            connection.close()
            return None
        return connection

    def withdraw(self) -> None:
        """Take the address away. The engine then finishes what it is doing, and ends."""
        with suppress(OSError):
            self._address.unlink()

    def clear(self) -> None:
        """Delete what an engine announced. The caller holds `running`."""
        for file in (self._address, self._socket, self._pid):
            with suppress(OSError):
                file.unlink()

    def clear_if_vacant(self) -> bool:
        """Return whether no engine runs here, and if so delete what the last one left."""
        try:
            with self.running.acquire(blocking=False):
                self.clear()
        except Timeout:
            return False
        return True


def engines_folder() -> Path:
    """Return the folder of this user's engines, created if need be. One that others can enter is refused."""
    folder = _temporary_folder() / "sourcewise-engines"
    if sys.platform != "win32":
        folder = folder.with_name(f"{folder.name}-{os.geteuid()}")
    folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
    if not _is_private(folder):
        raise UnavailableError(
            f"The embedded engine will not use {folder}: it is not a folder that is yours alone. Have it deleted."
        )
    return folder


def _temporary_folder() -> Path:
    """Prefer /tmp to TMPDIR, which may be long, and differs between a terminal and the programs that run commands."""
    if sys.platform != "win32" and os.access(_SHARED_TEMPORARY_FOLDER, os.W_OK):
        return _SHARED_TEMPORARY_FOLDER
    return Path(tempfile.gettempdir())


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":
        return True  # each user has a private temporary folder
    status = folder.lstat()
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & GROUP_AND_OTHERS
