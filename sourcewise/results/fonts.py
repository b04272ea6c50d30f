"""Finding installed fonts that can draw a chart's text."""

import unicodedata
from contextlib import suppress
from typing import Any

from sourcewise.core.errors import RunError

PLACEHOLDER_FONTS = ("Last Resort", "LastResort", ".LastResort")
"""These have a box for every character."""
CJK_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")
REGULAR_WEIGHT = 400
MOST_CHARACTERS_NAMED = 8


class MissingFontError(RunError):
    """Some text would be drawn as empty boxes."""


def families_for(text: str) -> list[str]:
    """Return Matplotlib's own font family, and as many others as it takes to draw every character."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    missing = {character for character in text if _needs_a_glyph(character)}
    missing -= _drawn_by(font_manager.findfont(font_manager.FontProperties()), missing)
    if not missing:
        return families
    for font in _installed_fonts():
        # Matplotlib picks a family's file itself, so that is the one to look in.
        if _drawn_by(font.fname, missing):
            drawn = _drawn_by(font_manager.findfont(font_manager.FontProperties(family=[font.name])), missing)
            families.append(font.name)
            missing -= drawn
        if not missing:
            return families
    characters = sorted(missing)
    fonts = " and ".join(dict.fromkeys(map(_font_to_install, characters)))
    raise MissingFontError(f"no installed font has {' '.join(characters[:MOST_CHARACTERS_NAMED])}. Install {fonts}")


def _needs_a_glyph(character: str) -> bool:
    """Return whether a character shows. Spaces, joiners, marks of direction and variation selectors do not."""
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return not (character.isspace() or unicodedata.category(character) == "Cf" or is_selector)


def _installed_fonts() -> list[Any]:
    """Return the usable fonts, plain sans-serif ones first.

    Matplotlib's list is made only once, so fonts that were installed later are added to it here.
    """
    from matplotlib import font_manager

    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of coloured bitmaps
            manager.addfont(path)
    usable = [font for font in manager.ttflist if not font.name.startswith(PLACEHOLDER_FONTS)]
    return sorted(usable, key=lambda font: (font.weight != REGULAR_WEIGHT, "Sans" not in font.name, font.name))


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    """Return those of the characters that a font's file has."""
    from matplotlib import ft2font

    try:
        font = ft2font.FT2Font(path)
    except (OSError, RuntimeError):  # it was removed since the list was made
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def _font_to_install(character: str) -> str:
    script = unicodedata.name(character, "").replace("-", " ").partition(" ")[0]
    if script in CJK_SCRIPTS or (unicodedata.east_asian_width(character) == "W" and ord(character) < 0x10000):
        return "the font Noto Sans CJK (on Debian and Ubuntu, the package fonts-noto-cjk)"
    if unicodedata.category(character)[0] in "LM":
        return f"the font Noto Sans {script.title()} (on Debian and Ubuntu, in the package fonts-noto-core)"
    return "the font Symbola (on Debian and Ubuntu, the package fonts-symbola)"
