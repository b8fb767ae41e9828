"""A case's report as a value: the reviewer's draft, and the versions that were signed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

from ml_core.values import Identity, Sex


class Section(StrEnum):
    NETWORK = "network"
    AUTISM = "autism"
    VOLUMES = "volumes"
    SEVERITY = "severity"
    SIGNALS = "signals"
    QUALITY = "quality"
    TECHNICAL = "technical"


@dataclass(frozen=True, repr=False)
class KeyImage:
    """The slices as they were on the screen."""

    jpeg: bytes
    caption: str
    is_wide: bool = True  # or else two fit side by side
    has_labels: bool = False  # whether it shows the T1's structures
    t1: str = ""  # the digest of the T1 that was attached when it was taken
    sides: str = ""  # what the user had then said about left and right


@dataclass(frozen=True, repr=False)
class Draft:
    """What the reviewer has written and chosen."""

    indication: str = ""
    impression: str | None = None  # None follows the program's sentences
    started_from: str = ""  # the program's sentences when the reviewer began to rewrite them
    sections: tuple[Section, ...] | None = None  # None follows the person
    key_images: tuple[KeyImage, ...] = ()


@dataclass(frozen=True, repr=False)
class Text:
    """All that a report prints, as HTML, except who it is about and who signed it."""

    title: str
    opening: str  # above the signature
    rest: str
    sentences: str  # the program's own impression, whether or not it is printed


@dataclass(frozen=True, repr=False)
class Addressee:
    """What the heading takes from the user. The rest is read from the scan, and never stored."""

    identity: Identity | None = None
    name: str | None = None
    age: float | None = None
    sex: Sex | None = None


@dataclass(frozen=True, repr=False)
class SignedVersion:
    number: int
    signed_by: str
    signed_at: datetime  # with the signer's time zone
    text: Text
    addressee: Addressee
    software: str  # the release that wrote it
    uid: str  # of its DICOM object, so that a PACS files it once however often it is sent
    sent_at: datetime | None = None  # when a PACS stored it


@dataclass(frozen=True, repr=False)
class Report:
    draft: Draft = field(default_factory=Draft)
    versions: tuple[SignedVersion, ...] = ()
    is_edited: bool = False  # since the last signature, or since the start
    is_saved: bool = False  # as a file, since it was last edited or signed

    @property
    def signed(self) -> SignedVersion | None:
        """The last signed version, unless the draft has changed since."""
        return self.versions[-1] if self.versions and not self.is_edited else None

    @property
    def status(self) -> str:
        """A few words for a list of cases; empty while there is no report."""
        if self.signed is not None:
            return "Signed, sent" if self.signed.sent_at else "Signed"
        if self.versions:
            return f"Draft of version {len(self.versions) + 1}"
        return "Draft" if self.is_edited else ""

    def edited(self, **changes: Any) -> Report:
        """Change fields of the draft. After a signature, that begins the next version."""
        draft = replace(self.draft, **changes)
        return self if draft == self.draft else Report(draft, self.versions, is_edited=True)

    def with_signature(self, name: str, text: Text, addressee: Addressee) -> Report:
        from ml_core import __version__

        now, uid = datetime.now().astimezone(), f"2.25.{uuid4().int}"
        number, name = len(self.versions) + 1, " ".join(name.split())
        version = SignedVersion(number, name, now, text, addressee, __version__, uid)
        return Report(self.draft, (*self.versions, version))

    def over(self, stored: Report) -> Report:
        """Return this report with every signed version of `stored`, which another window wrote."""
        own = {each.uid: each for each in self.versions}
        kept = [
            replace(each, sent_at=own.pop(each.uid, each).sent_at or each.sent_at)
            for each in stored.versions
        ]
        both = enumerate((*kept, *own.values()), 1)
        versions = tuple(replace(each, number=number) for number, each in both)
        is_behind = len(versions) > len(self.versions) and not (own or self.is_edited)
        return replace(stored if is_behind else self, versions=versions)

    def with_sent(self, uid: str) -> Report:
        """Record that a PACS has stored the version with this UID."""
        now = datetime.now().astimezone()
        marked = (replace(each, sent_at=now) if each.uid == uid else each for each in self.versions)
        return replace(self, versions=tuple(marked))
