"""Moved to `sourcewise.core.sensitive`."""

from sourcewise.core.sensitive import secrets_behind as secrets_behind
