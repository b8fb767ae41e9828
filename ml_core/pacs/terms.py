"""Turns names and dates, as people type them, into DICOM's search keys."""

import re
import unicodedata
from calendar import monthrange
from datetime import date

from ml_core.findings import InputError

_DAY = r"\d{8}|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
_RANGE = re.compile(rf"({_DAY})?\s*(?:-|–|\.\.|to)\s*({_DAY})?")


def name_keys(typed: str) -> list[str]:
    """Return patterns that together find a name. One with `*` or `?` is passed on as it is.

    Archives differ on letter case and on alphabets, and people on which name comes first.
    """
    words = _words(typed)
    if is_pattern(typed) or not words:
        return [typed]
    keys = []
    for word in (words[0], words[-1]):
        if not _is_latin(word):
            # Ideographs follow the name in letters.
            keys += [f"*{each}*" for each in (word, word.upper(), word.capitalize())]
        else:
            portable = re.sub(r"[^ -~]+", "*", word)
            keys += [
                f"{each.rstrip('*')}*"
                for each in (portable, portable.upper(), portable.capitalize())
            ]
    return list(dict.fromkeys(keys))


def is_pattern(typed: str) -> bool:
    return "*" in typed or "?" in typed


def name_matches(typed: str, name: str) -> bool:
    """True if each word that was typed begins a word of the name, whatever its case or accents."""
    parts, words = _words(_folded(name)), _words(_folded(typed))
    if all(map(_is_latin, parts)):  # an archive may match letters that its answers cannot hold
        words = list(filter(_is_latin, words))
    return all(any(part.startswith(word) for part in parts) for word in words)


def date_key(typed: str) -> str:
    """Return DICOM's form of a day, a month, a year or a range of days."""
    typed = typed.strip()
    if not typed:
        return ""
    if typed.lower() == "today":
        return f"{date.today():%Y%m%d}"
    if re.fullmatch(r"\d{4}", typed):
        return f"{typed}0101-{typed}1231"
    if month := re.fullmatch(r"(\d{4})[-/](0?[1-9]|1[0-2])", typed):
        first = date(int(month[1]) or 1, int(month[2]), 1)
        return f"{first:%Y%m%d}-{first:%Y%m}{monthrange(first.year, first.month)[1]}"
    if re.fullmatch(_DAY, typed):
        return _day(typed)
    if (ends := _RANGE.fullmatch(typed)) and any(ends.groups()):
        start, end = (_day(each) if each else "" for each in ends.groups())
        if end and start > end:
            raise InputError(f"The dates “{typed}” end before they begin.")
        return f"{start}-{end}"
    raise InputError(f"“{typed}” is not a date: write 2026-03-02, or 2026-01-01..2026-03-31.")


def _day(text: str) -> str:
    parts = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.split(r"\D", text)
    first, second, third = map(int, parts)
    if len(parts[0]) == 4:
        year, month, day = first, second, third
    elif "." in text or first > 12 or first == second:
        day, month, year = first, second, third
    elif second > 12:
        month, day, year = first, second, third
    else:
        raise InputError(f"In “{text}” either number may be the month: write the year first.")
    try:
        return date(year, month, day).isoformat().replace("-", "")
    except ValueError as cause:
        raise InputError(f"“{text}” is not a day of the calendar.") from cause


def _is_latin(word: str) -> bool:
    return word.isascii() or len(re.findall("[A-Za-z]", word)) >= 2


def _words(name: str) -> list[str]:
    return re.findall(r"[^\s,^=\\]+", unicodedata.normalize("NFC", name))


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each)).replace("-", " ")
