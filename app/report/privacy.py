"""Takes a person's identifiers out of the sentences that a report quotes."""

import re
from pathlib import Path

from ml_core.subject import Subject

WITHHELD = "[withheld]"
OLDEST_STATED_AGE = 89  # above it, an age alone can single a person out

# Any word that is a path, a file name or a BIDS label, whoever it belongs to.
_FILE_LIKE = (
    r"(?<!\w)(?:[A-Za-z]:)?[/\\]\S*\w|\S+\.(?:nii|json|[ct]sv|txt|stats|npy|1D)\b\S*?(?=\W?(?:\s|$))"
    r"|\b(?:sub|ses)-[\w-]+"
)


def without_identifiers(sentence: str, subject: Subject) -> str:
    known = sorted(_identifiers(subject), key=len, reverse=True)
    # An id such as 02 is not the end of 0.02.
    words = [rf"(?<![^\W_])(?<!\d\.){re.escape(word)}(?![^\W_]|\.\d)" for word in known]
    return re.sub("|".join([*words, _FILE_LIKE]), WITHHELD, sentence, flags=re.IGNORECASE)


def _identifiers(subject: Subject) -> set[str]:
    inputs = subject.inputs
    names = [subject.name, inputs.name, inputs.row, inputs.series]
    names += [part.name for part in (subject.scan, subject.original, subject.morphometry) if part]
    for path in filter(None, (inputs.path, inputs.t1, inputs.confounds, inputs.morphometry)):
        names += _spellings(path)
    return set(filter(None, names))


def _spellings(path: Path) -> list[str]:
    folder = path.absolute().parent
    folders = [str(folder)] if folder.name else []
    return [str(path), str(path.absolute()), path.name, path.name.partition(".")[0], *folders]
