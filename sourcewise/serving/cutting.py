"""Cutting a JSON result to a size that an agent can read, with a warning for whatever is left out."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from sourcewise.core.text import clip

CHARACTERS_FOR_AN_ITEM = 100
"""Texts shrink with lists, at this rate."""
WAS_CUT = "This result was cut to fit `max_characters`. To get all of it, raise that past {:,}."


def cut_to_fit(result: dict[str, Any], max_characters: int) -> dict[str, Any]:
    """Return the result, with its lists and texts halved until it fits, or until each list has one item."""
    whole_size = _size(result)
    most_items = max_characters
    shorter = result
    while most_items > 1 and _size(shorter) > max_characters:
        most_items //= 2
        cutter = _Cutter(most_items)
        shorter = cutter.cut(result, "")
        shorter["warnings"] = [WAS_CUT.format(whole_size), *sorted(cutter.notes), *shorter.get("warnings", ())]
    return shorter


def _size(result: dict[str, Any]) -> int:
    """Return the length of a result as the MCP SDK writes it for a model."""
    return len(to_json(result).decode())


@dataclass
class _Cutter:
    """Cuts JSON data, and keeps `notes` of what it leaves out."""

    most_items: int
    notes: set[str] = field(default_factory=set)

    def cut(self, value: Any, name: str) -> Any:
        """Return the field of this name, with the start of each list and text. A row keeps all its columns."""
        if isinstance(value, dict):
            return {key: self.cut(item, key) for key, item in value.items()}
        if isinstance(value, str):
            return self._cut_text(value, name)
        if not isinstance(value, list):
            return value
        items = value
        if len(value) > self.most_items and name != "columns":
            self.notes.add(f"`{name}` has only the first {self.most_items:,} of {len(value):,} items.")
            items = value[: self.most_items]
        return [self._cut_item(item, name) for item in items]

    def _cut_item(self, item: Any, name: str) -> Any:
        if isinstance(item, list):
            return [self.cut(cell, name) for cell in item]
        return self.cut(item, name)

    def _cut_text(self, text: str, name: str) -> str:
        length = self.most_items * CHARACTERS_FOR_AN_ITEM
        if len(text) > length:
            self.notes.add(f"Texts in `{name}` are cut at {length:,} characters.")
        return clip(text, length)
