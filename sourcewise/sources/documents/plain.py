"""Text and Markdown, which are kept as they are, and transcripts, which become a line for each turn."""

import re
from collections.abc import Iterable
from html import unescape
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from sourcewise.core.errors import InputError
from sourcewise.core.text import one_line
from sourcewise.sources.documents.document import Extracted
from sourcewise.sources.encoding import guess_warnings, lines_of, stated_or_detected_encoding
from sourcewise.sources.json_records import json_values
from sourcewise.sources.options import ReadOptions

LARGEST_TEXT_BYTES = 100 << 20
LARGEST_SNIFFED_BYTES = 20 << 20
ONLY_TURNS = "This was read as a transcript: only its speakers and their words. --kind table reads every field."
_SPEAKER_KEYS = ("speaker", "role")
_CHAT_ROLES = {"system", "developer", "user", "assistant", "tool", "function", "human", "ai", "model"}
_SPEECH_KEYS = ("content", "text", "utterance")
_CUE = re.compile(r"^.*\d-*\s*-->.*\n((?:.+\n?)*)", re.MULTILINE)
_VOICE = re.compile(r"<v(?:\.[\w.]+)? ([^>]+)>|\A([^\W\da-z][\w .'-]{0,30}): ")
_MARKUP = re.compile(r"</?[\w:.]+[^<>]*>")


def read_text(path: Path, options: ReadOptions) -> Extracted:
    """Read a text file as it is, with a newline for each line end."""
    if path.stat().st_size > LARGEST_TEXT_BYTES:
        raise InputError(f"{path} is past the limit of {LARGEST_TEXT_BYTES >> 20} MB for a text. Divide it.")
    encoding, certain = stated_or_detected_encoding(path, options.encoding)
    text = re.sub(r"\r+\n|\r", "\n", "".join(lines_of(path, encoding)))
    return Extracted(text, encoding=encoding, minor_warnings=() if certain else guess_warnings(encoding))


def read_captions(path: Path, options: ReadOptions) -> Extracted:
    """Read WebVTT or SubRip captions as a transcript, without their timings."""
    read = read_text(path, options)
    lines = []
    speaker = ""
    for cue in _CUE.findall(read.text):
        for line in cue.splitlines():
            voice = _VOICE.search(line)
            if voice:
                speaker = voice[1] or voice[2]
                line = line[: voice.start()] + line[voice.end() :]
            lines.append((speaker, unescape(_MARKUP.sub("", line))))
    turns = []
    for speaker, spoken in groupby(lines, key=lambda line: line[0]):
        turns.append((speaker, " ".join(text for _, text in spoken)))
    return read._replace(text=transcript(turns))


def read_json_transcript(path: Path, options: ReadOptions) -> Extracted:
    """Read JSON as a transcript. Other JSON that is asked for as a document is read as it is written."""
    turns = []
    for _, value in json_values(path, options.encoding):
        turns += _turns(value)
    if not turns:
        return read_text(path, options)
    return Extracted(transcript(turns), minor_warnings=(ONLY_TURNS,))


def is_json_transcript(path: Path, options: ReadOptions) -> bool:
    """Tell whether a JSON file's first value holds speakers' turns."""
    if path.stat().st_size > LARGEST_SNIFFED_BYTES:
        return False
    return any(_turns(value) for _, value in islice(json_values(path, options.encoding), 1))


def transcript(turns: Iterable[tuple[str, str]]) -> str:
    """Write one line for each speaker's turn, so that a turn's number is its line's."""
    lines = []
    for speaker, text in turns:
        if speaker:
            text = f"{speaker}: {text}"
        lines.append(f"{one_line(text)}\n")
    return "".join(lines)


def _turns(value: Any) -> list[tuple[str, str]]:
    """Return the turns of a record with a speaker, of a list of such records, or of an object that holds such lists."""
    if isinstance(value, list):
        if not value or not _turn(value[0]):
            return []
        return [turn for turn in map(_turn, value) if turn]
    own = _turn(value)
    if own:
        return [own]
    turns = []
    if isinstance(value, dict):
        for item in value.values():
            if isinstance(item, list):
                turns += _turns(item)
    return turns


def _turn(record: Any) -> tuple[str, str] | None:
    """Return a record's speaker and words, if it has both."""
    if not isinstance(record, dict):
        return None
    fields = {name.lower(): item for name, item in record.items()}
    speaker_key = next((key for key in _SPEAKER_KEYS if key in fields), None)
    speech_key = next((key for key in _SPEECH_KEYS if key in fields), None)
    if speaker_key is None or speech_key is None:
        return None
    speaker = str(fields[speaker_key] or "")
    if speaker_key == "role" and speaker.lower() not in _CHAT_ROLES:
        return None
    speech = fields[speech_key]
    parts = speech if isinstance(speech, list) else [speech]
    return speaker, " ".join(map(_text_of_part, parts))


def _text_of_part(part: Any) -> str:
    if isinstance(part, dict):
        return str(part.get("text", ""))
    return str(part or "")
