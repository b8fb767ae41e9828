"""The one sign, word and colour for each verdict, wherever it is shown."""

from typing import NamedTuple


class Mark(NamedTuple):
    sign: str
    title: str
    role: str  # the name of its colour, in the theme and in the report


# By the value of a `Verdict`, `CheckLevel` or `Grade`; worst first, as lists sort them.
MARKS = {
    "fail": Mark("✕", "Fail", "bad"),
    "caution": Mark("⚠", "Caution", "caution"),
    "unsure": Mark("?", "Unsure", "caution"),
    "not_made": Mark("–", "Not checked", "muted"),
    "pass": Mark("✓", "Pass", "good"),
}
PARTIAL_SIGN = "○"  # no check is beyond its limit, but not all were made
