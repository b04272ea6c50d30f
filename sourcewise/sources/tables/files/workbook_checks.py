"""The limits on a workbook's size, and the warnings on cells that cannot be read."""

import zipfile
from pathlib import Path

from sourcewise.core.errors import InputError

LARGEST_UNPACKED_BYTES = 300 << 20
MOST_CELLS = 20_000_000
"""A sheet is loaded as a full rectangle, so one stray cell in a far corner could take all the memory."""
CELLS_NAMED = 5


def check_unpacked_size(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that unpacks past the limit."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > LARGEST_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {unpacked >> 20:,} MB, past the limit of {LARGEST_UNPACKED_BYTES >> 20} MB "
            "for a workbook. Save the sheet as CSV, which has no limit."
        )


def unread_cell_warnings(uncalculated: list[bytes], errors: list[bytes]) -> list[str]:
    """Name the formulas that have no stored value, and the cells that hold an error."""
    warnings = []
    if uncalculated:
        warnings.append(
            f"The formula in {_first_few(uncalculated)} has no stored value, and was read as empty. "
            "Open the workbook in a spreadsheet program and save it, so that it is calculated."
        )
    if errors:
        warnings.append(f"Errors in {_first_few(errors)} were read as empty.")
    return warnings


def _first_few(cells: list[bytes]) -> str:
    named = b", ".join(cells[:CELLS_NAMED]).decode(errors="replace")
    if len(cells) > CELLS_NAMED:
        return f"{named} and {len(cells) - CELLS_NAMED:,} more cells"
    return named
