"""The number of a clause or a list's item, written in the list's style. The styles' names are Word's."""

from sourcewise.core.text import NUMBER_WORDS
from sourcewise.sources.documents.numerals import ORDINALS

LARGEST_IN_LETTERS = 3999
_ROMAN = {
    **{"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50},
    **{"xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1},
}
_CARDINALS = {value: word for word, value in NUMBER_WORDS.items()}
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd"}
_LATIN = "abcdefghijklmnopqrstuvwxyz"
_RUSSIAN = "абвгдежзиклмнопрстуфхцчшщыэюя"
_CHINESE_DIGITS = " 一二三四五六七八九"
_CHINESE_STYLES = ("chineseCounting", "chineseCountingThousand", "japaneseCounting", "taiwaneseCountingThousand")


def list_number(number: int, style: str) -> str:
    """Return the number in this style, or in digits if the style is unknown or has no such number."""
    if style == "none":
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if not 0 < number <= LARGEST_IN_LETTERS:
        return str(number)
    if style in ("lowerLetter", "upperLetter", "lowerRoman", "upperRoman", "russianLower", "russianUpper"):
        written = _roman(number) if "Roman" in style else _letters(number, _RUSSIAN if "russian" in style else _LATIN)
        return written.upper() if "upper" in style.lower() else written
    if style == "ordinal":
        return f"{number}{'th' if number // 10 % 10 == 1 else _ORDINAL_ENDINGS.get(number % 10, 'th')}"
    if style in ("cardinalText", "ordinalText") and number < 100:
        return _in_words(number, is_ordinal=style == "ordinalText").capitalize()
    if style in _CHINESE_STYLES and number < 100:
        return _chinese(number)
    return str(number)


def _letters(number: int, alphabet: str) -> str:
    """After z come aa and bb."""
    rounds, place = divmod(number - 1, len(alphabet))
    return alphabet[place] * (rounds + 1)


def _roman(number: int) -> str:
    written = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        written += letters * times
    return written


def _in_words(number: int, *, is_ordinal: bool) -> str:
    last_words = {value: word for word, value in ORDINALS.items()} if is_ordinal else _CARDINALS
    if number in last_words:
        return last_words[number]
    return f"{_CARDINALS[number // 10 * 10]}-{last_words[number % 10]}"


def _chinese(number: int) -> str:
    tens, units = divmod(number, 10)
    if not tens:
        return _CHINESE_DIGITS[units]
    return f"{_CHINESE_DIGITS[tens] if tens > 1 else ''}十{_CHINESE_DIGITS[units]}".strip()
