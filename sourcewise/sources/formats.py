"""Formats that no reader takes: each is refused by its name, with what to do."""

from pathlib import Path

from sourcewise.core.errors import InputError

_AS_A_TABLE = "Export it as CSV, XLSX or Parquet."
_AS_A_DATABASE = "Export its tables as CSV or Parquet, or copy them into SQLite."
_AS_A_DOCUMENT = "Save it as PDF, DOCX or text."
_UNPACK = "Unpack it, and name the files or their folder."
_BY_SUFFIX = {
    suffix: (name, advice)
    for suffixes, name, advice in (
        (".doc .dot", "a file in Word's old format", _AS_A_DOCUMENT),
        (".ppt .pps", "a file in PowerPoint's old format", "Save it as PPTX or PDF."),
        (".rtf", "an RTF file", _AS_A_DOCUMENT),
        (".pages", "a Pages document", _AS_A_DOCUMENT),
        (".key", "a Keynote presentation", "Save it as PPTX or PDF."),
        (".numbers", "a Numbers spreadsheet", _AS_A_TABLE),
        (".mobi .azw .azw3", "a Kindle book", "Convert it to EPUB."),
        (".xps .oxps .djvu", "an XPS or DjVu document", _AS_A_DOCUMENT),
        (".one", "a OneNote section", _AS_A_DOCUMENT),
        (".pst .ost", "an Outlook mailbox", "Save its messages as EML or MSG files in a folder."),
        (".feather .arrow", "an Arrow file", _AS_A_TABLE),
        (".avro", "an Avro file", _AS_A_TABLE),
        (".orc", "an ORC file", _AS_A_TABLE),
        (".h5 .hdf5 .nc", "an HDF5 or NetCDF file", _AS_A_TABLE),
        (".npy .npz", "a NumPy file", _AS_A_TABLE),
        (".pkl .pickle", "a Python pickle", _AS_A_TABLE),
        (".rds .rda .rdata", "an R data file", _AS_A_TABLE),
        (".sav .zsav", "an SPSS file", _AS_A_TABLE),
        (".dta", "a Stata file", _AS_A_TABLE),
        (".sas7bdat .xpt", "a SAS file", _AS_A_TABLE),
        (".dbf", "a dBase file", _AS_A_TABLE),
        (".mdb .accdb", "an Access database", _AS_A_DATABASE),
        (".bacpac .mdf", "a SQL Server database", _AS_A_DATABASE),
        (".zip .tar .tgz .7z .rar .bz2 .xz .zst", "an archive", _UNPACK),
    )
    for suffix in suffixes.split()
}
_BY_MEDIUM = {
    "image": ("a picture", "Save it as PNG, JPEG, TIFF or PDF."),
    "audio": ("a recording", "Transcribe it first."),
    "video": ("a video", "Transcribe it first, or name its captions."),
}


def check_format(path: Path) -> None:
    """Refuse a file in a known format, once no reader has claimed it. Text is read as text, whatever its suffix."""
    with path.open("rb") as file:
        start = file.read(8192)
    if start.startswith(b"PGDMP"):
        raise InputError(
            f"{path} is a PostgreSQL dump in pg_dump's own format, which is not read. "
            "Make it plain SQL with `pg_restore --file dump.sql`, or restore it and name the server."
        )
    is_binary = b"\0" in start or b"\x1a" in start[:8] or start.startswith(b"BZh")
    if start.startswith(b"{\\rtf"):
        _check_suffix(path, ".rtf")
    elif is_binary:
        _check_binary_format(path, start)


def _check_binary_format(path: Path, start: bytes) -> None:
    import filetype

    guessed = filetype.guess(start)
    medium = guessed.mime.partition("/")[0] if guessed else None
    if medium in _BY_MEDIUM:
        name, advice = _BY_MEDIUM[medium]
        raise InputError(f"{path} is {name} ({guessed.extension.upper()}), which is not read. {advice}")
    _check_suffix(path, path.suffix.lower())
    if guessed:
        _check_suffix(path, f".{guessed.extension}")


def _check_suffix(path: Path, suffix: str) -> None:
    if suffix in _BY_SUFFIX:
        name, advice = _BY_SUFFIX[suffix]
        raise InputError(f"{path} is {name} ({suffix}), which is not read. {advice}")
