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
from sourcewise.sources.encoding import detect_encoding, guess_warnings, lines_of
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
    if path.stat().st_size > LARGEST_TEXT_BYTES:
        raise InputError(f"{path} is past the limit of {LARGEST_TEXT_BYTES >> 20} MB for a text. Divide it.")
    encoding, certain = (options.encoding, True) if options.encoding else detect_encoding(path)
    text = re.sub(r"\r+\n|\r", "\n", "".join(lines_of(path, encoding)))
    return Extracted(text, encoding=encoding, minor_warnings=() if certain else guess_warnings(encoding))


def read_captions(path: Path, options: ReadOptions) -> Extracted:
    """WebVTT and SubRip, without their timings."""
    read, turns, speaker = read_text(path, options), [], ""
    for cue in _CUE.findall(read.text):
        for line in cue.splitlines():
            if voice := _VOICE.search(line):
                speaker, line = voice[1] or voice[2], line[: voice.start()] + line[voice.end() :]
            turns.append((speaker, unescape(_MARKUP.sub("", line))))
    spoken = groupby(turns, key=lambda turn: turn[0])
    return read._replace(text=transcript((name, " ".join(text for _, text in cues)) for name, cues in spoken))


def read_json_transcript(path: Path, options: ReadOptions) -> Extracted:
    """Other JSON that is asked for as a document is read as it is written."""
    turns = [turn for _, value in json_values(path, options.encoding) for turn in _turns(value)]
    return Extracted(transcript(turns), minor_warnings=(ONLY_TURNS,)) if turns else read_text(path, options)


def is_json_transcript(path: Path, options: ReadOptions) -> bool:
    if path.stat().st_size > LARGEST_SNIFFED_BYTES:
        return False
    return any(_turns(value) for _, value in islice(json_values(path, options.encoding), 1))


def transcript(turns: Iterable[tuple[str, str]]) -> str:
    """One line for each turn, so that a turn's number is its line's."""
    return "".join(f"{one_line(f'{speaker}: {text}' if speaker else text)}\n" for speaker, text in turns)


def _turns(value: Any) -> list[tuple[str, str]]:
    """The turns of a record with a speaker, of a list of such records, or of an object that holds such lists."""
    if isinstance(value, list):
        turns = [_turn(item) for item in value]
        return list(filter(None, turns)) if turns and turns[0] else []
    if turn := _turn(value):
        return [turn]
    lists = [item for item in value.values() if isinstance(item, list)] if isinstance(value, dict) else []
    return [turn for each in lists for turn in _turns(each)]


def _turn(record: Any) -> tuple[str, str] | None:
    fields = {name.lower(): item for name, item in record.items()} if isinstance(record, dict) else {}
    speaker, speech = (next((key for key in keys if key in fields), "") for keys in (_SPEAKER_KEYS, _SPEECH_KEYS))
    if not speech or (speaker == "role" and str(fields[speaker]).lower() not in _CHAT_ROLES):
        return None
    parts = fields[speech] if isinstance(fields[speech], list) else [fields[speech]]
    said = " ".join(str(part.get("text", "") if isinstance(part, dict) else part or "") for part in parts)
    return (str(fields[speaker] or ""), said) if speaker else None
